"""The attack variants and look-alikes, in the batches in which they were added.

A ward has few free addresses and idle devices. Earlier batches choose theirs first, so a later one cannot change who
takes part in them. A name that is not listed counts as the latest. Add a new batch, and never add to a released one.
"""

BATCHES = (
    """
    ack_scan ack_sweep address_conflict address_denial address_denial_v6 aliased_owner arp_gratuitous arp_many_victims
    arp_reply arp_request arp_sweep awkward_segments backup balanced_bond banner_check booting_gadget
    borrowed_address_scan browser busy_broker busy_resolver central_dhcp clients_behind_nat closed_port cluster_failover
    connect_scan connect_sweep connection_flood connection_pool dark_rack decoy_scan dhcp_pair dhcp_relays
    dhcp_starvation dhcp_v6_starvation dicom_fuzzing discovery dns_race duplicate_address exfiltration fallback_ports
    few_flows_flood firewalled_client first_internet_peer forwarded_lookups fragment_flood ftp_guessing garbled_frame
    gratuitous_failover hl7_fuzzing icmp_flood icmp_sweep idle_connections image_transfer imap_guessing ipv6_sweep
    isolated_ports lease_checks link_poisoning llmnr_poisoning login_check long_ping mac_flood many_accounts
    many_answers mdns_poisoning mdns_reflector media_stream mirror_loss mirrored_one_way mirrored_twice
    mistyped_password monitoring mqtt_connect_flood mqtt_fuzzing mqtt_guessing mqtt_large_flood mqtt_publish_flood
    mqtt_scram_guessing mqtt_split_guessing mqtt_websocket_guessing multihomed_owner name_owners nat_gateway
    ndp_advertisement netbios_poisoning new_lease new_rdp_peer new_ssh_peer new_telnet_peer os_probe owner_race
    passive_ftp peer_call peer_to_peer poller pop3_guessing power_cut print_server proxy_arp publishing_gateway
    pxe_proxy quic_browser quic_download reconnect_storm recursive_resolver reflection relay replaced_device
    request_burst retransmissions reused_lease rogue_dhcp rogue_dhcp_v6 rogue_dicom rogue_router routed_crowd
    router_cancelling router_refresh router_shutdown rpc_ports scripted_logins self_announcer served_downloads
    several_addresses several_routers short_flood sleep_proxy sleeping_neighbours slow_post slow_read slow_resolver
    slowite slowloris smb_spread smtp_guessing smurf ssh_banner_guessing ssh_guessing ssh_interactive_guessing
    stale_account stale_password stealth_scan stray_broken_message subnet_gateway sudden_holding syn_flood syn_scan
    syn_sweep syslog_burst tcp_flood telnet_guessing tls_on_plain_port traceroute translated_scan two_interfaces
    udp_flood udp_scan udp_sweep unseen_answers unseen_questions update_peers upnp_control version_probe
    virtual_mac_failover waking_sensor waveforms web_polling wifi_bridge wins_server worm wpad_poisoning
    """,
)
BATCH_OF = {name: number for number, names in enumerate(BATCHES) for name in names.split()}
