"""`alyxlite manage`: Django's own commands."""

import click

from alyxlite.cli.setup import django_ready

# These look at the schema or change it, so it is left as they find it.
UNMIGRATED = {
    "help",
    "check",
    "makemigrations",
    "migrate",
    "showmigrations",
    "sqlmigrate",
    "squashmigrations",
}


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's commands, such as createsuperuser."""
    from django.core.management import execute_from_command_line

    with django_ready(migrated=bool(arguments) and arguments[0].lstrip("-") not in UNMIGRATED):
        execute_from_command_line(["alyxlite manage", *arguments])
