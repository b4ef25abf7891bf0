import pytest

from tests import frames as f
from tests.traffic.wrappings import RECEIVER, SENDER, STATION, checked, snap, wifi, x

DATAGRAM = f.ipv4("10.0.0.5", "10.0.0.9", 17, f.udp(5000, 53, b"a question of some length"))
SOUND = checked(wifi(DATAGRAM))
RADIOTAP, LONG_RADIOTAP = "0000 0900 02000000 {}", "0000 1900 03000080 00000000 00000000 4040404040404040 {}"
PPI = "0000 2800 69000000 0900 0400 ffffffff 0200 1400 ffffffffffffffff {}00" + "00" * 10


def garbled(at):
    return SOUND[:at] + bytes([SOUND[at] ^ 2]) + SOUND[at + 1 :]


def outcome(reading):
    assert set(reading.stream.skipped) <= {"bad_wifi_checksum"}
    return (reading.packets["time"] // 10**9 - f.START).tolist()


@pytest.mark.parametrize(
    ("link", "header", "present", "failed"),
    [(127, RADIOTAP, "10", "50"), (127, LONG_RADIOTAP, "10", "50"), (192, PPI, "01", "05")],
)
def test_a_frame_is_skipped_if_it_is_flagged_or_fails_its_checksum(decoded, link, header, present, failed):
    has_checksum, has_failed = x(header.format(present)), x(header.format(failed))
    frames = has_checksum + garbled(47), has_checksum + SOUND, has_failed + SOUND, has_checksum + SOUND[:-4] + bytes(4)
    assert outcome(decoded(*frames, link=link)) == [1, 3]


@pytest.mark.parametrize(("link", "header"), [(105, ""), (127, "0000 0800 00000000"), (192, "0000 0800 69000000")])
def test_checksums_that_no_header_declares_count_once_one_has_matched(decoded, link, header):
    short = wifi(f.ipv4("10.0.0.5", "10.0.0.9", 17, f.udp(5000, 53, bytes(14))))
    frames = SOUND, garbled(12), garbled(35), garbled(47), wifi(DATAGRAM), short + b"padd", SOUND
    assert outcome(decoded(*(x(header) + frame for frame in frames), link=link)) == [0, 4, 5, 6]


def test_a_trailer_is_no_checksum_on_a_link_that_has_shown_none(decoded):
    assert outcome(decoded(*[wifi(DATAGRAM) + b"junk"] * 2, link=105)) == [0, 1]


def test_a_drivers_padding_and_a_snap_length_garble_nothing(decoded):
    sent = checked(x(f"8801 0000 {STATION} {SENDER} {RECEIVER} 0000 0000") + snap(DATAGRAM))
    padded = x(RADIOTAP.format("30")) + sent[:26] + bytes(2) + sent[26:]
    assert outcome(decoded(padded, (1, padded[:-9], len(padded)), link=127)) == [0, 1]
