"""The hashes by which the paths on a share are told apart."""

from wardwatch.bits import Bytes, Record, mixed
from wardwatch.jit import step
from wardwatch.protocols.smb_events import number

_BACKSLASH, _DOT = b"\\."


@step
def read(name: Record, text: Bytes, is_unicode: bool, folder: int) -> None:
    """Set the `path`, `folder`, `stem` and `extension` of a name that starts from `folder`.

    The stem ends at the first dot that follows a letter, and the extension starts at the last. Case does not count.
    """
    width, whole, stem, extension = 2 if is_unicode else 1, 0, 0, 0
    for at in range(0, len(text), width):
        letter = number(text, at, width)
        if letter == _BACKSLASH:
            folder, whole, stem, extension = mixed(folder, whole) if whole else folder, 0, 0, 0
        elif letter:
            if letter == _DOT:
                stem, extension = stem or whole, 1
            elif extension:
                extension = mixed(extension, letter | 0x20)
            whole = mixed(whole, letter | 0x20)
    name.path, name.folder, name.stem, name.extension = mixed(~folder, whole), folder, stem or whole, extension
