"""Broken messages, as a fuzzer sends them."""

from collections.abc import Callable

import numpy as np

from wardwatch.simulation.messages import broken
from wardwatch.simulation.tcp import Connections
from wardwatch.simulation.ward import Actors, Ward, per_second
from wardwatch.simulation.wire.addresses import Hosts, ips


def _fuzzing(protocol: broken.Protocol, usual: Callable[[Ward], Hosts]) -> Callable[[Ward, float], Actors]:
    def fuzz(ward: Ward, start: float) -> Actors:
        rng = ward.rng
        attacker, victim = ward.pair(usual(ward))
        count, rate = rng.pace((3, 2000), (0.05, 1000), ward.room(start) * 0.9)
        faults = rng.generator.permutation(len(protocol.faults))[: rng.pick(len(protocol.faults), 1, 3)]
        # Most servers hang up on a broken message, and the fuzzer comes back; a lenient one reads on.
        per_connection = rng.pick(1, 1, rng.count(2, count), count)
        times, on = rng.times(start, count, rate), np.arange(count) // per_connection
        link = Connections(ward, times[::per_connection], attacker, victim, rng.pick(*protocol.ports))
        if rng.chance(0.7):
            link.send(*protocol.opening)
        complaint, most_valid = rng.pick(protocol.complaint, b""), rng.pick(0, 0, 1, 4)
        turns, origins = [], []
        for number, fault in enumerate(rng.choices(faults, count)):
            valid = [protocol.valid] * rng.integer(0, most_valid + 1)
            turns += [*valid, (protocol.faults[fault](rng), complaint)]
            origins += [number] * (len(valid) + 1)
        link.send([turn[0] for turn in turns], [turn[1] for turn in turns], at=times[origins], on=on[origins])
        rng.pick(link.close, link.abort)(by_server=rng.chance(0.7))
        return Actors(ips(attacker), ips(victim), f"{per_second(rate)}, {count} messages, {len(link)} connections")

    return fuzz


VARIANTS = {
    "mqtt_fuzzing": _fuzzing(broken.MQTT, lambda ward: ward.broker),
    "hl7_fuzzing": _fuzzing(broken.HL7, lambda ward: ward.gateway),
    "dicom_fuzzing": _fuzzing(broken.DICOM, lambda ward: ward.archive),
}
