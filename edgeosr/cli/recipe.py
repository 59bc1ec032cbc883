from typing import Annotated

from typer import Argument


def recipe(name: Annotated[str, Argument(help="radar, lpi11, lpi11-d1 or demo.")]) -> None:
    """Print a shipped recipe, to copy and edit."""
    from edgeosr.signals.recipe import recipe_path

    print(recipe_path(name).read_text(), end="")
