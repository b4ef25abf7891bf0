"""Files on a share are read, and random bytes are put in their place."""

from collections.abc import Callable, Sequence

from wardwatch.simulation.shares import PACKED, PLAIN, File, Share
from wardwatch.simulation.ward import Actors, Ward
from wardwatch.simulation.wire.addresses import ips

Way = Callable[[Share, list[File]], None]


def _extension(share: Share) -> str:
    return share.noise(share.rng.count(2, 5)).hex()


def _added(share: Share) -> int:
    """The bytes of a key that is kept with each file."""
    return share.rng.pick(256, 0, 16, 540)


def overwrite_and_rename(share: Share, files: list[File]) -> None:
    extension, added, renames_first = _extension(share), _added(share), share.rng.chance(0.3)
    for file in files:
        renamed = File(file.path, extension, file.content)
        if renames_first:
            share.rename(file.path, renamed.path)
        share.patch(renamed if renames_first else file, [(0, share.noise(len(file.content) + added))])
        if not renames_first:
            share.rename(file.path, renamed.path)


def overwrite(share: Share, files: list[File]) -> None:
    added, through_temporary = _added(share), share.rng.chance(0.4)
    for file in files:
        share.load(file)
        share.save(file.path + ".tmp" * through_temporary, share.noise(len(file.content) + added))
        if through_temporary:
            share.rename(file.path + ".tmp", file.path)


def replace(share: Share, files: list[File]) -> None:
    """The new name may hide the old one, and the originals may go first or all at the end."""
    extension, added = _extension(share), _added(share)
    naming, order = share.rng.pick("path", "stem", "random"), share.rng.pick("each", "each", "first", "last")
    for file in files:
        stems = {"path": file.path, "stem": file.stem, "random": file.stem.replace("record", share.noise(6).hex())}
        share.load(file)
        if order == "first":
            share.delete(file.path)
        share.save(f"{stems[naming]}.{extension}", share.noise(len(file.content) + added))
        if order == "each":
            share.delete(file.path)
    for file in files if order == "last" else ():
        share.delete(file.path)


def overwrite_parts(share: Share, files: list[File]) -> None:
    """Only each file's start, or a stretch every so often."""
    extension, size = _extension(share) * share.rng.chance(0.6), share.rng.pick(1024, 256, 4096)
    step = size * share.rng.pick(1000, 4, 16)
    for file in files:
        share.patch(file, [(at, share.noise(size)) for at in range(0, len(file.content), step)][:4])
        if extension:
            share.rename(file.path, f"{file.path}.{extension}")


def scramble(share: Share, files: list[File]) -> None:
    """A weak cipher, which leaves the content as far from random as it was."""
    extension, key = _extension(share), share.rng.generator.permutation(256).astype("u1").tobytes()
    for file in files:
        share.patch(file, [(0, file.content.translate(key))])
        share.rename(file.path, f"{file.path}.{extension}")


def _variant(way: Way, *kinds: Sequence[str]) -> Callable[[Ward, float], Actors]:
    def attack(ward: Ward, start: float) -> Actors:
        share = Share(ward.rng)
        files = share.files(ward.rng.count(26, 80), ward.rng.pick(*kinds))
        way(share, files)
        client, server = share.play(ward, start)
        return Actors(ips(client), ips(server), f"{len(files)} files")

    return attack


_ANY = (*PLAIN, *PACKED), tuple(PLAIN), tuple(PACKED), ("txt",), ("jpg",)
VARIANTS = {
    "encrypt_and_rename": _variant(overwrite_and_rename, *_ANY),
    "encrypt_in_place": _variant(overwrite, *_ANY),
    "encrypt_and_delete": _variant(replace, *_ANY),
    "encrypt_parts": _variant(overwrite_parts, *_ANY),
    "scramble_and_rename": _variant(scramble, tuple(PLAIN), ("txt", "csv", "doc"), ("txt", "csv", "doc", "db")),
}
