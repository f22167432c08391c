"""`lungo predict` on videos that FFmpeg's own command has made."""

import contextlib
import http.server
import json
import os
import shutil
import signal
import ssl
import subprocess
import threading
import time

import lungo
import numpy as np
import pytest
from conftest import BUILD, require
from PIL import Image

HEADS = """input: "data" input_shape { dim: [1, 3, 16, 16] }
layer { name: "boxes" type: "Convolution" bottom: "data" top: "boxes" convolution_param {
        num_output: 4 kernel_size: 8 stride: 8 bias_filler { type: "constant" value: 0.5 } } }
layer { name: "scores" type: "Convolution" bottom: "data" top: "scores" convolution_param {
        num_output: 1 kernel_size: 8 stride: 8 } }
layer { name: "found" type: "AnchorFreeOutput" bottom: ["boxes", "scores"] top: "found"
        anchor_free_output_param { classes: 1 } }
"""


def ffmpeg(*arguments):
    command = [require(shutil.which("ffmpeg"), "ffmpeg"), "-v", "error", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def pattern(path, frames, *options):
    ffmpeg("-f", "lavfi", "-i", "testsrc=size=64x48:rate=25", "-frames:v", frames, *options, path)
    return path


def frames_of(path, width=64, height=48):
    pixels = ffmpeg("-i", path, "-vsync", "0", "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    return np.frombuffer(pixels, np.uint8).reshape(-1, height, width, 3).astype(int)


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@contextlib.contextmanager
def serving(handler, tls=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.handle_error = lambda *_: None  # A viewer hangs up.
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@pytest.fixture
def predict(tmp_path, monkeypatch):
    """The start of a command, with a detector that finds each quarter of a frame that is red."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.prototxt").write_text(HEADS)
    net = lungo.Net("net.prototxt", lungo.TEST)
    weights, bias = net.params["scores"]
    weights.data[0, 2], weights.data[0, :2], bias.data[0] = 1 / 640, -1 / 640, -12
    net.save("net.caffemodel")
    return ["predict", "--model=net.prototxt", "--weights=net.caffemodel", "--out=seen"]


@pytest.mark.parametrize("name", ["a.mp4", "b é:1.MKV", "c.avi", "d.webm", "e.ts"])
def test_every_frame_gets_a_line_and_is_drawn(tool, predict, tmp_path, name):
    video = pattern(tmp_path / name, 30, "-pix_fmt", "yuv420p")
    for _ in range(2):  # It replaces its own results.
        tool(*predict, name, "--threshold=1")
    lines = lines_of(tmp_path / "seen" / f"{video.stem}.jsonl")
    assert [(one["frame"], one["time"]) for one in lines] == [(i, i / 25) for i in range(30)]
    drawn = frames_of(tmp_path / "seen" / f"{video.stem}.drawn.mp4")
    assert np.abs(drawn - frames_of(video)).mean() < 6


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_phones_video_is_seen_upright_and_in_its_colours(tool, predict, tmp_path, degrees):
    image = Image.new("RGB", (64, 48), (40, 200, 60))
    image.paste((255, 0, 0), (0, 0, 32, 24))
    image.save("corner.png")
    colours = ["-vf", "scale=out_color_matrix=bt709", "-colorspace", "bt709"]
    ffmpeg("-loop", 1, "-i", "corner.png", "-frames:v", 3, "-pix_fmt", "yuv420p", *colours, "a.mp4")
    ffmpeg("-i", "a.mp4", "-c", "copy", "-metadata:s:v", f"rotate={degrees}", "phone.mp4")
    tool(*predict, "phone.mp4")
    line = lines_of(tmp_path / "seen/phone.jsonl")[0]
    size = (line["width"], line["height"])
    shown = frames_of("phone.mp4", *size)[0]  # FFmpeg's command turns it too.
    ((left, top, right, bottom),) = (map(round, one["box"]) for one in line["detections"])
    assert shown[top:bottom, left:right, 0].mean() > 230
    drawn = frames_of("seen/phone.drawn.mp4", *size)[0]
    assert np.median(drawn, (0, 1)) == pytest.approx((40, 200, 60), abs=6)


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.avi", "holed.mp4"])
def test_a_damaged_video_is_an_error_and_keeps_what_was_read(tool, predict, tmp_path, name):
    whole = pattern(tmp_path / name, 200, "-g", 20, "-movflags", "faststart").read_bytes()
    at = len(whole) * 2 // 3
    rest = b"\xff" * 300 + whole[at + 300 :] if name.startswith("holed") else b""
    (tmp_path / name).write_bytes(whole[:at] + rest)
    pattern(tmp_path / "next.mp4", 5)
    error = tool(*predict, name, "next.mp4", status=1).stderr
    assert f"error: `{name}` is damaged at 0:0" in error
    stem = tmp_path / "seen" / name.split(".")[0]
    lines = lines_of(stem.with_suffix(".jsonl"))
    assert len(lines) == len(frames_of(stem.with_suffix(".drawn.mp4"))) > (160 if rest else 60)
    assert not any("damaged" in one for one in lines[:60])
    assert len(lines_of(tmp_path / "seen/next.jsonl")) == 5


def test_what_is_no_video_is_refused_and_replaces_nothing(tool, predict, tmp_path):
    pattern(tmp_path / "a.mp4", 5)
    tool(*predict, "a.mp4")
    (tmp_path / "a.mp4").rename("other.mp4")
    for content in ("", "ffconcat version 1.0\nfile other.mp4\n"):
        (tmp_path / "a.mp4").write_text(content)
        assert "cannot open `a.mp4` as a video" in tool(*predict, "a.mp4", status=1).stderr
    assert len(lines_of(tmp_path / "seen/a.jsonl")) == 5
    (tmp_path / "seen/other.jsonl").write_text("mine")
    assert "exists already" in tool(*predict, "other.mp4", status=1).stderr
    (tmp_path / "seen/other.jsonl").unlink()
    ffmpeg("-i", "seen/a.drawn.mp4", "-movflags", "faststart", "seen/other.drawn.mp4")
    assert "exists already" in tool(*predict, "other.mp4", status=1).stderr


def test_a_short_file_that_is_cut_is_damaged_too(tool, predict, tmp_path):
    whole = pattern(tmp_path / "a.mkv", 20, "-g", 1).read_bytes()
    (tmp_path / "a.mkv").write_bytes(whole[: len(whole) // 3])
    assert "is damaged" in tool(*predict, "a.mkv", status=1).stderr


def test_a_namesakes_results_are_not_replaced(tool, predict, tmp_path):
    tool(*predict, pattern(tmp_path / "a.mp4", 5))
    tool(*predict, "./a.mp4")
    assert "exists already" in tool(*predict, pattern(tmp_path / "a.avi", 3), status=1).stderr


def test_ctrl_c_keeps_the_results_of_images_so_far(predict, tmp_path):
    Image.new("RGB", (64, 48), "red").save("a.jpg")
    command = [BUILD / "bin/lungo", *predict, *["a.jpg"] * 5000]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert 0 < len(json.loads((tmp_path / "seen/predictions.json").read_text())["pictures"]) < 5000


def test_a_webcams_odd_notes_are_no_damage(tool, predict, tmp_path):
    Image.new("RGB", (64, 48), "red").save("frame.jpg")
    jpeg = (tmp_path / "frame.jpg").read_bytes()
    (tmp_path / "a.mjpeg").write_bytes(5 * (jpeg[:2] + b"\xff\xe0\0\4\0\0" + jpeg[2:]))
    tool(*predict, "a.mjpeg")
    assert ["damaged" in one for one in lines_of(tmp_path / "seen/a.jsonl")] == [False] * 5


def test_a_silent_pipe_can_be_left(predict):
    os.mkfifo("pipe.mjpeg")
    command = [BUILD / "bin/lungo", *predict, "pipe.mjpeg"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process, open("pipe.mjpeg", "wb"):
        time.sleep(0.3)
        process.terminate()
        assert process.wait(20) == -signal.SIGTERM


def test_a_file_that_is_streamed_over_tls_loses_no_frame(tool, predict, tmp_path, monkeypatch):
    video = pattern(tmp_path / "a.ts", 60).read_bytes()
    certify = "req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=localhost"
    subprocess.run(["openssl", *certify.split()], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("certificate", "key")

    class Store(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n" % len(video)
            self.wfile.write(head + video + b"\r\n0\r\n\r\n")

    with serving(Store, tls) as port:
        monkeypatch.setenv("no_proxy", "*")
        assert "cannot open" in tool(*predict, f"https://localhost:{port}/a.ts", status=1).stderr
        monkeypatch.setenv("SSL_CERT_FILE", "certificate")
        tool(*predict, f"https://localhost:{port}/a.ts")
    assert len(lines_of(tmp_path / "seen/a.jsonl")) == 60


def test_a_camera_runs_until_ctrl_c_and_its_password_is_kept_out(tool, predict, tmp_path):
    Image.new("RGB", (64, 48), "red").save("frame.jpg")
    jpeg = (tmp_path / "frame.jpg").read_bytes()

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            while not self.wfile.closed:
                self.connection.send(head.encode() + jpeg + b"\r\n")
                time.sleep(0.1)

    with serving(Camera) as port:
        url = f"http://me:secret@127.0.0.1:{port}/secret?key=secret"
        command = [BUILD / "bin/lungo", *predict, "--track", "--json", url]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env={**os.environ, "no_proxy": "*"}, **pipes) as process:
            first = [json.loads(process.stdout.readline()) for _ in range(10)]
            process.send_signal(signal.SIGINT)
            printed = "".join(process.communicate())
        # What a camera saw cannot be had again.
        assert "exists already" in tool(*predict, url, status=1).stderr
    assert [one["id"] for one in first[-1]["detections"]] == [1, 2, 3, 4]
    assert first[-1]["time"] > 0.06 * first[-1]["frame"]  # By the clock, and not at 25 a second.
    (results,) = (tmp_path / "seen").glob("127.0.0.1:*.jsonl")
    assert len(lines_of(results)) == len(frames_of(results.with_suffix(".drawn.mp4"))) >= 10
    assert "secret" not in printed + results.read_text()


def test_memory_is_flat_over_20000_frames(predict, tmp_path):
    # Objects come and go, so that tracks begin and end all the while.
    blinking = "color=red:size=32x32:rate=25,drawbox=t=fill:enable='gt(mod(n,50),10)'"
    peaks = []
    for frames in (2000, 20000):
        ffmpeg("-f", "lavfi", "-i", blinking, "-frames:v", frames, f"{frames}.avi")
        command = [BUILD / "bin/lungo", *predict, "--track", "--threads=1", f"{frames}.avi"]
        measured = ["time", "--format=%M", "--output=peak", *command]
        subprocess.run(measured, check=True, capture_output=True)
        peaks.append(int((tmp_path / "peak").read_text()))
    last = lines_of(tmp_path / "seen/20000.jsonl")[-45]
    assert max(one["id"] for one in last["detections"]) == 4 * 400
    assert peaks[1] - peaks[0] < 3000, "KiB; the files' own indexes take some"
