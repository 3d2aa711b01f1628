site_name: Comity
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - index.md
  - How to:
      - how-to/steer.md
      - how-to/hosted.md
      - how-to/gate.md
      - how-to/own-game.md
      - how-to/import.md
      - how-to/cluster.md
  - Reference:
      - reference/study-file.md
      - reference/commands.md
      - reference/tables.md
      - reference/python.md
  - methods.md
  - results.md
  - speed.md
  - contributing.md
