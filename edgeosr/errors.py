"""The errors that users are meant to see."""


class InputError(Exception):
    """Bad input or usage. The message is one line that names the cause and the fix."""


class GpuFault(Exception):
    """The GPU or its libraries failed. A fault outlives its call, so only a new process can recover."""


class StaleEngine(GpuFault):
    """An engine is missing or damaged, or is from another TensorRT or GPU. Building it again is the cure."""


def printable(text: str) -> str:
    """Others' text for a message, with whatever a terminal would act on spelt out."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
