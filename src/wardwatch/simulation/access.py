"""File sharing, remote logins and uploads, alike for an administrator and for an intruder."""

import numpy as np

from wardwatch.simulation.conversations import open_tls
from wardwatch.simulation.logins import RIGHT_LOGIN, Attempts, Service
from wardwatch.simulation.messages import web, windows
from wardwatch.simulation.tcp import Connections, Seconds
from wardwatch.simulation.ward import Ward
from wardwatch.simulation.wire.addresses import Hosts, changed


def share_files(ward: Ward, times: Seconds, clients: Hosts, servers: Hosts) -> None:
    link = Connections(ward, times, clients, servers, windows.SMB_PORT)
    link.send(windows.SMB_NEGOTIATE, windows.SMB_NEGOTIATED, think=0.002)
    link.send(windows.smb_sealed(ward.rng.count(100, 600)), windows.smb_sealed(ward.rng.count(100, 6000)))
    link.close()


def remote_desktop(ward: Ward, start: float, client: Hosts, server: Hosts) -> None:
    link, rng = Connections(ward, start, client, server, windows.RDP_PORT), ward.rng
    link.send(windows.RDP_REQUEST, windows.RDP_CONFIRM, think=0.004)
    link.send(web.client_hello(rng, 1), web.server_hello(rng, 1), think=0.002)
    times = rng.within(start + 1, rng.log(20, 120), 40)
    link.send(web.records(rng.counts(40, 120, 40)), web.records(rng.counts(100, 6000, 40)), at=times)
    link.close()


def log_in(ward: Ward, start: float, client: Hosts, server: Hosts, service: Service) -> None:
    link = Connections(ward, start, client, server, ward.rng.pick(*service.ports))
    service.log_in(link, Attempts([[RIGHT_LOGIN]], accepted=True))
    link.close()


def upload(ward: Ward, start: float, seconds: float, megabytes: float, client: Hosts, server: Hosts) -> None:
    near = changed(server, delay=0.004)  # or a small window would set the pace
    link, count = open_tls(ward, start, client, near), round(megabytes * 1e6 / web.LARGEST_RECORD)
    link.send(web.records(np.full(count, web.LARGEST_RECORD)), at=np.linspace(start, start + seconds, count))
    link.close()
