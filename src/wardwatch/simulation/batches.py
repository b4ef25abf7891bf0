"""The attack variants and look-alikes, in the batches in which they were added.

A ward has few free addresses and idle devices. Earlier batches choose theirs first, so a later one cannot change who
takes part in them. A name that is not listed counts as the latest. Add a new batch, and never add to an old one.
"""

BATCHES = (
    """
    ack_scan ack_sweep address_denial address_denial_v6 aliased_owner arp_gratuitous arp_many_victims arp_reply
    arp_request arp_sweep awkward_segments backup booting_gadget browser busy_broker busy_resolver central_dhcp
    closed_port connect_scan connect_sweep connection_flood connection_pool dark_rack dhcp_pair dhcp_relays
    dhcp_starvation dhcp_v6_starvation dicom_fuzzing discovery dns_race duplicate_address exfiltration fallback_ports
    firewalled_client first_internet_peer fragment_flood ftp_guessing gratuitous_failover hl7_fuzzing icmp_flood
    icmp_sweep idle_connections image_transfer ipv6_sweep isolated_ports link_poisoning llmnr_poisoning long_ping
    mdns_poisoning mdns_reflector media_stream mirror_loss mirrored_one_way mirrored_twice mistyped_password monitoring
    mqtt_connect_flood mqtt_fuzzing mqtt_guessing mqtt_large_flood mqtt_publish_flood multihomed_owner name_owners
    nat_gateway ndp_advertisement netbios_poisoning new_lease new_rdp_peer new_ssh_peer new_telnet_peer os_probe
    owner_race passive_ftp peer_call peer_to_peer power_cut print_server proxy_arp publishing_gateway pxe_proxy
    quic_browser quic_download reconnect_storm recursive_resolver reflection relay replaced_device request_burst
    retransmissions reused_lease rogue_dhcp rogue_dhcp_v6 rogue_dicom rogue_router routed_crowd router_cancelling
    router_refresh router_shutdown rpc_ports scripted_logins self_announcer several_addresses several_routers
    sleep_proxy sleeping_neighbours slow_post slow_read slow_resolver slowite slowloris smb_spread smurf ssh_guessing
    stale_password stealth_scan stray_broken_message syn_flood syn_scan syn_sweep syslog_burst tcp_flood telnet_guessing
    tls_on_plain_port traceroute udp_flood udp_scan udp_sweep unseen_answers unseen_questions update_peers upnp_control
    version_probe virtual_mac_failover waking_sensor waveforms web_polling wins_server worm wpad_poisoning
    """,
)
BATCH_OF = {name: number for number, names in enumerate(BATCHES) for name in names.split()}
