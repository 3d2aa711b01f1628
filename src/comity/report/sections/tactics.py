from comity.report.blocks import Block
from comity.report.view import View


def tactic_blocks(view: View) -> list[Block]:
    return []
