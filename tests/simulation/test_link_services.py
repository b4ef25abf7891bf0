"""Name resolution, DHCP and router advertisements, as tshark reads them."""

from collections import defaultdict

import pytest

from tests.simulation.test_realism import BAD_CHECKSUM, MALFORMED
from wardwatch.simulation import ATTACKS
from wardwatch.simulation.lookalikes import lawful_servers, name_owners

ATTACK_NAMES = (*ATTACKS["name_poisoning"], *ATTACKS["rogue_server"])
NAME_OWNERS, LAWFUL_SERVERS = (
    tuple(each.__name__ for each in module.LOOKALIKES) for module in (name_owners, lawful_servers)
)


@pytest.fixture
def attack(run):
    def plain(name):
        (only,) = run(attacks=1, variants=(name,), activity=0, plain=True)[0].attacks
        return only

    return plain


def test_every_message_is_well_formed(run, dissect):
    lookalikes = NAME_OWNERS + LAWFUL_SERVERS
    counts = {"attacks": 3 * len(ATTACK_NAMES), "lookalikes": 3 * len(lookalikes)}
    run(variants=ATTACK_NAMES + lookalikes, activity=0, ipv6=True, **counts)
    assert dissect(f"{BAD_CHECKSUM} || {MALFORMED} || data", "_ws.col.Info") == []
    protocols = {name for names in dissect("frame", "frame.protocols") for name in names.split(":")}
    assert protocols >= {"llmnr", "nbns", "mdns", "dns", "dhcp", "dhcpv6", "icmpv6", "arp"}


def test_a_poisoner_answers_what_was_asked_with_its_own_address(attack, dissect):
    label = attack("link_poisoning")
    fields = "eth.src", "ip.src", "ip.dst", "dns.a", "nbns.addr", "dns.resp.name", "_ws.col.Protocol"
    rows = dissect("dns.flags.response == 1 || nbns.flags.response == 1", *fields)
    assert {row[0] for row in rows} == set(label.attackers)
    assert all(source == by_dns + by_netbios for _, source, _, by_dns, by_netbios, *_ in rows)
    assert {row[-1] for row in rows} == {"LLMNR", "NBNS", "MDNS"}
    assert {row[2] for row in rows} == {*label.victims, "224.0.0.251"}
    assert {row[5] for row in rows} - {""} == set(dissect("dns.flags.response == 0", "dns.qry.name"))


def test_a_forged_dns_answer_differs_from_the_resolvers(attack, dissect):
    (forger,) = attack("dns_race").attackers
    answers = defaultdict(dict)
    for mac, address, *query in dissect("dns.a", "eth.src", "dns.a", "ip.src", "dns.id", "udp.dstport"):
        answers[tuple(query)][mac == forger] = address
    assert answers
    assert all(given[True] != given[False] for given in answers.values())


def test_a_rogue_dhcp_server_hands_out_itself(attack, dissect):
    (rogue,) = attack("rogue_dhcp").attackers
    rows = dissect("dhcp.option.dhcp == 2", "eth.src", "ip.src", "dhcp.option.router", "dhcp.option.domain_name_server")
    offers = {mac: tuple(rest) for mac, *rest in rows}
    assert len(set(offers.pop(rogue))) == 1
    assert [offer[:2] for offer in offers.values()] == [("10.20.0.1", "10.20.0.1")]


def test_lawful_dhcp_servers_agree_on_this_links_router_and_resolver(run, dissect):
    run(lookalikes=9, variants=("dhcp_pair", "dhcp_relays", "pxe_proxy"), activity=0)
    fields = "dhcp.option.dhcp_server_id", "dhcp.option.router", "dhcp.option.domain_name_server"
    offers = dissect("dhcp.option.dhcp == 2 && dhcp.ip.your != 0.0.0.0", *fields)
    assert len({server for server, *_ in offers}) > 4
    assert len({tuple(settings) for _, *settings in offers}) == 1


def test_a_cancelled_router_had_advertised_from_the_start(attack, dissect):
    label = attack("router_cancelling")
    fields = "frame.time_relative", "eth.src", "ipv6.src", "ipv6.hlim", "icmpv6.nd.ra.router_lifetime"
    rows = dissect("icmpv6.type == 134", *fields)
    assert float(rows[0][0]) < 1
    router = label.victims[1]
    assert router.startswith("fe80::")
    seen = {(mac in label.attackers, *rest) for _, mac, *rest in rows}
    assert seen == {(False, router, "255", "1800"), (True, router, "255", "0")}


@pytest.mark.parametrize(
    ("name", "asks", "client"),
    [
        ("dhcp_starvation", "dhcp.option.dhcp == 1", "dhcp.hw.mac_addr"),
        ("dhcp_v6_starvation", "dhcpv6.msgtype == 1", "dhcpv6.duidll.link_layer_addr"),
    ],
)
def test_starvation_names_an_attacker_only_if_one_mac_sent_it(run, dissect, name, asks, client):
    named = set()
    for seed in range(12):
        (label,) = run(seed=seed, attacks=1, variants=(name,), activity=0)[0].attacks
        senders, clients = map(set, zip(*dissect(asks, "eth.src", client), strict=True))
        assert f" {len(clients)} clients" in label.note
        assert senders == (set(label.attackers) or clients)
        named.add(bool(label.attackers))
        if len(named) == 2:
            break
    assert named == {True, False}


def test_every_probe_for_a_duplicate_address_is_answered(attack, dissect):
    label = attack("address_denial_v6")
    probes = dissect("icmpv6.type == 135 && ipv6.src == :: && !icmpv6.opt", "icmpv6.nd.ns.target_address")
    claims = dissect(f"eth.src == {label.attackers[0]} && ipv6.dst == ff02::1", "icmpv6.nd.na.target_address")
    assert sorted(probes) == sorted(claims) == sorted(label.victims)
