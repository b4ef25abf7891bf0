"""Playing the logins of `messages.dialogues`, for attacks and for honest users alike."""

from collections.abc import Sequence

from wardwatch.protocols.logins import ACCEPTED
from wardwatch.simulation.datagrams import respond, udp
from wardwatch.simulation.messages.dialogues import KERBEROS_UDP, Service, Try
from wardwatch.simulation.tcp import Connections
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import Array, Hosts


def sign_in(ward: Ward, service: Service, times: Array, client: Hosts, servers: Hosts, tries: Sequence[Try]) -> None:
    """One connection for each try. A server hangs up on a client that it refuses."""
    rng = ward.rng
    port, dialogues = (
        rng.pick(*service.ports),
        [service.turns(one._replace(noise=rng.generator.bytes(61))) for one in tries],
    )
    turns = [list(map(list, zip(*turn, strict=True))) for turn in zip(*dialogues, strict=True)]
    if service is KERBEROS_UDP:
        for number, (requests, replies) in enumerate(turns):
            respond(ward, udp(ward, times + 0.01 * number, client, servers, port, requests), replies)
        return
    link = Connections(ward, times, client, servers, port)
    for requests, replies in turns:
        link.send(requests, replies, think=rng.log(0.0005, 0.02))
    link.close(by_server=tries[0].outcome != ACCEPTED)
