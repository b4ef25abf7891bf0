"""One file a protocol: bytes in, events out. A protocol knows no attack, and payload is never stored.

`messages` says how a protocol is declared. MQTT, HL7, DICOM and the logins feed the counts in rows, so their readers
are compiled into the tracker, through `content`.
"""
