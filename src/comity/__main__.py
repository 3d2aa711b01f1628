from comity.cli.main import main

main()
