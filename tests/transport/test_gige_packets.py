"""A GigE Vision camera's frame reaches the mirror whole, or is rejected."""

import shutil
import socket
import struct
import subprocess
import time

import numpy as np
import pytest

from support.gige_camera import HEIGHT, TICKS_PER_S, WIDTH, gige_rig, random_pixels
from support.gvsp import PAYLOAD, PIXEL_CODES, bits_of, frame_packets, header, pack

rig = pytest.fixture(gige_rig, name="rig")


def test_the_packed_formats_of_the_tests_own_sender():
    pixels = np.array([[0xABC, 0x123, 0x456]])
    assert pack(pixels, "Mono12Packed").hex() == "ab3c124506"
    assert pack(pixels, "Mono12p").hex() == "bc3a125604"


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_wireshark_accepts_the_packets_in_every_format(folder):
    capture = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)  # of raw IP packets
    expected = []
    for name, code in PIXEL_CODES.items():
        for extended, block in ((False, 65535), (True, 2**40 + 5)):
            packets = frame_packets(random_pixels(bits_of(name)), block, name, 200, extended, ticks=77)
            for number, packet in enumerate(packets):
                udp = struct.pack(">HHHH", 20202, 20202, 8 + len(packet), 0) + packet
                ip = struct.pack(">BBHIBBHII", 0x45, 0, 20 + len(udp), 0, 64, 17, 0, 0x7F000002, 0x7F000001)
                capture += struct.pack("<IIII", 0, 0, len(ip + udp), len(ip + udp)) + ip + udp
                image = (
                    [code, WIDTH, HEIGHT, 77] if number == 0 else [HEIGHT] if packet is packets[-1] else []
                )
                expected.append([block, number, *image])
    (folder / "stream.pcap").write_bytes(capture)
    fields = "blockid16 blockid64 packetid24 packetid32 pixel sizex sizey timestamp".split()
    command = ["tshark", "-n", "-r", folder / "stream.pcap", "-d", "udp.port==20202,gvsp", "-T", "fields"]
    command += [f"-egvsp.{field}" for field in fields] + ["-e_ws.malformed", "-e_ws.expert"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [[int(word, 0) for word in line.split()] for line in lines] == expected


@pytest.mark.parametrize("pixel_format", PIXEL_CODES)
def test_every_format_arrives_with_either_kind_of_id(rig, pixel_format):
    rig.set_features(PixelFormat=pixel_format)
    rig.config["sensors.wfs.frame.dtype"] = "uint8" if pixel_format == "Mono8" else "uint16"
    rig.begin()
    for seed, extended in enumerate([False, False, True, True]):
        pixels = random_pixels(bits_of(pixel_format), seed)
        rig.assert_arrives(pixels, rig.gige.packets(pixels, extended=extended))


@pytest.mark.parametrize("pixel_format", ["Mono16", "Mono12p"])
def test_padding_after_rows_is_left_out(rig, pixel_format):
    rig.set_features(PixelFormat=pixel_format)
    rig.set_width(22)
    rig.begin()
    pixels = random_pixels(12, width=22)
    rig.assert_arrives(pixels, rig.gige.packets(pixels, padding=3))


@pytest.mark.parametrize("pixel_format", ["Mono16", "Mono12p"])
def test_every_engine_takes_rows_as_they_complete(rig, engine, pixel_format):
    rig.set_features(PixelFormat=pixel_format)
    rig.begin()
    for seed in range(4):
        pixels = random_pixels(12, seed)
        *early, last, _ = rig.gige.packets(pixels)
        for packet in early:
            rig.gige.send([packet])
            rig.control.status()
        rig.assert_arrives(pixels, [last])  # the trailer is not waited for


def with_status(packet, status):
    return struct.pack(">H", status) + packet[2:]


# A frame has a leader, six payloads and a trailer.
FLAWS = {
    "no leader": lambda packets: packets[1:],
    "no first payload": lambda packets: [packets[0], *packets[2:]],
    "no middle": lambda packets: [*packets[:3], *packets[4:]],
    "no last payload": lambda packets: [*packets[:-2], packets[-1]],
    "no end": lambda packets: packets[:4],
    "swapped": lambda packets: [*packets[:2], packets[3], packets[2], *packets[4:]],
    "late leader": lambda packets: [packets[1], packets[0], *packets[2:]],
    "short": lambda packets: [*packets[:2], packets[2][:-2], *packets[3:]],
    "long": lambda packets: [*packets[:2], packets[2] + b"\0\0", *packets[3:]],
    "short end": lambda packets: [*packets[:-2], packets[-2][:-1], packets[-1]],
    "error": lambda packets: [*packets[:3], with_status(packets[3], 0x8015), *packets[4:]],
    "short leader": lambda packets: [packets[0][:30], *packets[1:]],
    "no image": lambda packets: [packets[0][:10] + b"\0\2" + packets[0][12:], *packets[1:]],
    "huge": lambda packets: [packets[0][:24] + b"\xff" * 8 + packets[0][32:], *packets[1:]],
}


@pytest.mark.parametrize("trickles", [False, True], ids=["in-a-burst", "one-by-one"])
def test_a_flawed_frame_is_rejected_once_and_spoils_no_other(rig, trickles):
    rig.begin()
    rig.assert_arrives(random_pixels())
    for count, (name, spoil) in enumerate(FLAWS.items(), 1):
        for packet in spoil(rig.gige.packets(random_pixels(seed=100 + count))):
            rig.gige.send([packet])
            if trickles:
                rig.control.status()
        rig.assert_arrives(random_pixels(seed=count))
        frames = rig.control.status()["frames"]
        assert (frames["rejected"], frames["lost"], frames["skipped"]) == (count, 0, 0), name


def test_repeats_noise_and_strangers_change_nothing(rig):
    rig.begin()
    before = rig.gige.packets(random_pixels())
    rig.assert_arrives(random_pixels(), before)
    pixels = random_pixels(seed=1)
    packets = rig.gige.packets(pixels)
    forged = frame_packets(random_pixels(seed=2), rig.gige.block, "Mono16", rig.gige["packet_size"])
    noise = [b"", b"\0" * 5, header(PAYLOAD, 30000, 3, False) + bytes(100), header(PAYLOAD, 2, 3, True)]
    with socket.socket(type=socket.SOCK_DGRAM) as stranger:
        stranger.bind(("127.0.0.1", 0))
        for packet, earlier, forgery in zip(packets[:-2], before, forged, strict=False):
            stranger.sendto(forgery, rig.gige.destination())
            rig.gige.send([packet, packet, earlier, *noise])
    rig.assert_arrives(pixels, packets[-2:] + packets + before)
    rig.assert_arrives(random_pixels(seed=3))
    assert rig.control.status()["frames"]["rejected"] == 0


def test_a_restarted_cameras_frame_does_not_complete_one_with_the_same_id(rig):
    rig.begin()
    rig.gige.send(rig.gige.packets(random_pixels(), ticks=5000)[:3])
    rig.gige.block = 0
    pixels = random_pixels(seed=1)
    rig.assert_arrives(pixels, rig.gige.packets(pixels, ticks=10))


def test_the_counter_goes_on_past_the_last_id_and_shows_gaps(rig):
    rig.begin()
    rig.gige.block = 65533
    for frame in (65534, 65535, 65536, 65537):
        rig.assert_arrives(random_pixels(seed=frame), frame=frame)
    rig.gige.block += 100
    rig.assert_arrives(random_pixels(), frame=65638)
    assert rig.control.status()["frames"]["lost"] == 100


def test_a_frame_that_was_held_up_on_the_way_has_the_time_of_its_stamp(rig):
    rig.begin()
    began_ns = time.time_ns()
    times_ns = []
    for ticks in (10**12, 10**12 + TICKS_PER_S // 1000):
        pixels = random_pixels(seed=ticks)
        times_ns.append(rig.assert_arrives(pixels, rig.gige.packets(pixels, ticks=ticks)).header.time_ns)
        rig.telemetry.status_after(0.05)
    assert began_ns - 1000 <= times_ns[0] <= time.time_ns()
    most_drift_ns = (time.time_ns() - began_ns) / 5000
    assert 1e6 <= times_ns[1] - times_ns[0] <= 1e6 + most_drift_ns
