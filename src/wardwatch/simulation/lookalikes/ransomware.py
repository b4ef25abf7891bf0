"""Honest work on many of a share's files, which resembles ransomware."""

from collections.abc import Callable
from functools import wraps

from wardwatch.simulation.shares import PACKED, PLAIN, Share
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import Hosts
from wardwatch.simulation.wire.packets import join


def share_backup(share: Share, count: int) -> None:
    """Into encrypted pieces on the same share. Old pieces are deleted."""
    for number, file in enumerate(share.files(count)):
        share.load(file)
        share.save(f"backup\\{number}.piece", share.noise(len(file.content) + 32))
        share.delete(f"backup\\old {number}.piece")


def photo_copy(share: Share, count: int) -> None:
    """Or a move, which may give each file another extension."""
    moves, folder, ending = share.rng.chance(0.6), share.rng.pick("sorted\\", ""), share.rng.pick(".bak", ".old")
    for file in share.files(count, tuple(PACKED)):
        share.load(file)
        share.save(folder + file.path + ending, file.content)
        if moves:
            share.delete(file.path)


def bulk_rename(share: Share, count: int) -> None:
    is_read = share.rng.chance(0.5)
    for file in share.files(count):
        if is_read:
            share.load(file)
        share.rename(file.path, f"{file.path}.archived")


def editor_saves(share: Share, count: int) -> None:
    """The new version is written beside the old, and then they change places."""
    for file in share.files(count // 2):
        share.load(file)
        share.save(f"{file.stem}.tmp", share.content(file.extension, len(file.content) + share.rng.count(400, 900)))
        share.rename(file.path, f"{file.stem}.old")
        share.rename(f"{file.stem}.tmp", file.path)
        share.delete(f"{file.stem}.old")


def compiling(share: Share, count: int) -> None:
    for source in share.files(count // 2, ["c"]):
        built = source._replace(extension="o", content=share.content("o", len(source.content)))
        share.load(source)
        share.save(built.path, built.content)
        share.load(built)
        share.delete(built.path)


def compress_and_delete(share: Share, count: int) -> None:
    for file in share.files(count):
        share.load(file)
        size = len(file.content) if file.extension in PACKED else len(file.content) // 3
        share.save(f"{file.path}.gz", b"\x1f\x8b\x08" + share.noise(size + 20))
        share.delete(file.path)


def marking_job(share: Share, count: int) -> None:
    """Stamps each file that it has handled, and renames it."""
    for file in share.files(count, tuple(PLAIN)[: share.rng.pick(1, 2, 2)]):
        share.patch(file, [(0, file.content + b"imported\n")])
        share.rename(file.path, f"{file.path}.done")


def encrypting_by_hand(share: Share, count: int) -> None:
    """A few documents, before they are sent away."""
    for file in share.files(share.rng.integer(4, 15)):
        share.load(file)
        share.save(f"{file.path}.gpg", share.noise(len(file.content) + 90))
        share.delete(file.path)


def _played(work: Callable[[Share, int], None]) -> Callable[[Ward, float], Hosts]:
    @wraps(work, assigned=("__name__", "__module__"))
    def lookalike(ward: Ward, start: float) -> Hosts:
        share = Share(ward.rng)
        work(share, ward.rng.count(30, 80))
        return join(share.play(ward, start))

    return lookalike


WORK = (
    share_backup,
    photo_copy,
    bulk_rename,
    editor_saves,
    compiling,
    compress_and_delete,
    marking_job,
    encrypting_by_hand,
)
LOOKALIKES = tuple(map(_played, WORK))
