"""Just enough of an RTSP camera, on loopback: H.264 over the control connection, as fast as it is read."""

import base64
import re
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress

import av

RATE = 5


@contextmanager
def camera(video, *, stall=0.0):
    """Each connection gets the whole of `video`, then `stall` seconds of silence, and is then dropped."""
    with av.open(str(video)) as source:
        frames = [[unit for unit in re.split(b"\0?\0\0\1", bytes(p)) if unit] for p in source.demux() if p.size]
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with suppress(OSError):
                while True:
                    threading.Thread(target=_talk, args=(server.accept()[0], frames, stall), daemon=True).start()

        threading.Thread(target=serve, daemon=True).start()
        yield f"rtsp://127.0.0.1:{server.getsockname()[1]}/live"
        server.shutdown(socket.SHUT_RDWR)


def _talk(connection, frames, stall):
    parameters = ",".join(base64.b64encode(unit).decode() for unit in frames[0] if unit[0] & 31 in (7, 8))
    description = (
        "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
        f"a=fmtp:96 packetization-mode=1;sprop-parameter-sets={parameters}\r\na=control:video\r\n"
    )
    replies = {
        "DESCRIBE": f"Content-Type: application/sdp\r\nContent-Length: {len(description)}\r\n\r\n{description}",
        "SETUP": "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
    }
    with connection, suppress(OSError):
        method = ""
        while method != "PLAY" and (request := connection.recv(4096).decode()):
            method, number = request.split()[0], re.search(r"CSeq: (\d+)", request)[1]
            connection.sendall((f"RTSP/1.0 200 OK\r\nCSeq: {number}\r\n" + replies.get(method, "\r\n")).encode())
        units = [(index, unit, unit is frame[-1]) for index, frame in enumerate(frames) for unit in frame]
        for sequence, (index, unit, is_last) in enumerate(units):
            packet = struct.pack(">BBHII", 0x80, 96 | is_last << 7, sequence, index * 90000 // RATE, 1) + unit
            connection.sendall(struct.pack(">cBH", b"$", 0, len(packet)) + packet)
        time.sleep(stall)
