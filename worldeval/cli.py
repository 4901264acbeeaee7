"""The `worldeval` command. Each command imports what it needs late, so that the light ones start at once."""

import sys
from pathlib import Path

import typer

from worldeval.errors import WorldEvalError

app = typer.Typer(help="Rank robot policy checkpoints with a world model.", add_completion=False, no_args_is_help=True)


@app.command()
def pretrain(config: Path) -> None:
    """Train a small Wan pipeline from scratch."""
    from worldeval.flows.pretrain import pretrain

    print(pretrain(config))

@app.command()
def x() -> None:
    pass

def main() -> None:
    try:
        app()
    except WorldEvalError as error:
        sys.exit(f"Error: {error}")
