"""A ward's benign traffic from real programs, with a patient's name and a password planted all through it."""

import socket
import subprocess

from tests.live.network import SERVER

PATIENT, PASSWORD = "Zebulonia", "Quixotic-Sw0rdfish"
APPLICATION, CALLING, CALLED = "BEDSIDE_MON", "WARD_CT_7", "WARD_PACS"
PROGRAMS = "mosquitto", "mosquitto_passwd", "mosquitto_pub", "mosquitto_sub", "dump2dcm", "storescp", "storescu"
# None is the protocol's usual port, so only content can tell what they carry.
MQTT_PORT, DICOM_PORT, HL7_PORT, COAP_PORT = 21001, 21002, 21003, 21004

_IMAGE = f"""\
(0008,0016) UI =SecondaryCaptureImageStorage
(0008,0018) UI [2.25.7701]
(0010,0010) PN [{PATIENT}^Test]
(0010,0020) LO [{PASSWORD}]
(7fe0,0010) OB =pixels
"""


def mqtt(network, folder):
    network.server.run("mosquitto_passwd", "-c", "-b", folder / "users", PATIENT, PASSWORD)
    settings = f"user root\nlistener {MQTT_PORT} {SERVER}\npassword_file {folder / 'users'}\nlog_dest none\n"
    (folder / "mosquitto.conf").write_text(settings)
    network.server.start("mosquitto", "-c", folder / "mosquitto.conf")
    network.server.await_port(MQTT_PORT)
    login = "-h", SERVER, "-p", str(MQTT_PORT), "-u", PATIENT, "-P", PASSWORD, "-t", f"ward/{PATIENT}/{PASSWORD}"
    reading = f'{{"patient": "{PATIENT}", "key": "{PASSWORD}", "pulse": 71}}'
    repeated = "-q", "1", "--retain", "--repeat", "20", "--repeat-delay", "0.05"
    network.device.run("mosquitto_pub", *login, "-i", f"pump-{PATIENT}-{PASSWORD}", *repeated, "-m", reading)
    assert network.device.run("mosquitto_sub", *login, "-i", f"desk-{PATIENT}", "-C", "1") == reading + "\n"


def dicom(network, folder):
    (folder / "pixels").write_bytes(bytes(range(256)) * 2048)
    (folder / "image.txt").write_text(_IMAGE)
    subprocess.run(["dump2dcm", "--write-xfer-little", "image.txt", "image.dcm"], cwd=folder, check=True)
    (archive := folder / "archive").mkdir()
    network.server.start("storescp", "--aetitle", CALLED, "--output-directory", archive, str(DICOM_PORT))
    network.server.await_port(DICOM_PORT)
    names = "--aetitle", CALLING, "--call", CALLED, "--user", PATIENT, "--password", PASSWORD
    network.device.run("storescu", *names, SERVER, str(DICOM_PORT), folder / "image.dcm")
    assert PATIENT.encode() in next(archive.iterdir()).read_bytes()


def hl7(network):
    listener, monitor = network.server.socket(), network.device.socket()
    listener.bind((SERVER, HL7_PORT))
    listener.listen()
    monitor.connect((SERVER, HL7_PORT))
    with monitor, listener.accept()[0] as gateway:
        for number in range(20):
            result = (
                f"MSH|^~\\&|{APPLICATION}|ICU|GATEWAY|HIS|20250301120000|{PASSWORD}|ORU^R01|{PATIENT}{number}|P|2.5\r"
                f"PID|1||{PASSWORD}||{PATIENT}^Test\rOBX|1|NM|8867-4^Heart rate^LN||71|/min\r"
            )
            answer = f"MSH|^~\\&|GATEWAY|HIS|{APPLICATION}|ICU|20250301120000||ACK|{number}|P|2.5\r"
            answer += f"MSA|AA|{PATIENT}{number}\r"
            for sender, receiver, message in ((monitor, gateway, result), (gateway, monitor, answer)):
                sender.sendall(b"\x0b" + message.encode() + b"\x1c\r")
                receiver.recv(len(message) + 3, socket.MSG_WAITALL)


def coap(network):
    server, sensor = (host.socket(socket.AF_INET, socket.SOCK_DGRAM) for host in (network.server, network.device))
    server.bind((SERVER, COAP_PORT))
    path = bytes([0xB0 | len(PATIENT)]) + PATIENT.encode() + bytes([13, len(PASSWORD) - 13]) + PASSWORD.encode()
    for number in range(10):
        exchange = bytes([0, number, 7, number])  # the message's id and the token
        sensor.sendto(b"\x42\x01" + exchange + path, (SERVER, COAP_PORT))
        server.sendto(b"\x62\x45" + exchange + b"\xff" + PATIENT.encode(), server.recvfrom(99)[1])


def play(network, folder):
    folder.mkdir()
    mqtt(network, folder)
    dicom(network, folder)
    hl7(network)
    coap(network)
