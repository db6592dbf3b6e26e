"""Text from files, spans and models, made safe to print."""


def printable(text: str) -> str:
    """Control characters would reach the terminal as commands."""
    return "".join(each if each.isprintable() or each in "\n\t" else "\ufffd" for each in text)
