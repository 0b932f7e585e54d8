import io
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from services.common import images
from services.common.refusals import Invalid
from tests.support.deployment.crowds import one_web_process, served_by, worker_of
from tests.support.visitors import staff
from tests.support.waiting import at_once


def encoded(picture, kind="PNG", **options):
    written = io.BytesIO()
    picture.save(written, kind, **options)
    return written.getvalue()


def peak_mib(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def test_ten_huge_logos_at_once_take_the_memory_of_one(installation, shop):
    logo = "logo.png", encoded(Image.new("RGBA", (5000, 5000), "teal"), compress_level=1)
    with one_web_process(installation, standstill=60) as server:
        page = staff(served_by(server, shop)).get("/console/settings")
        before = peak_mib(worker_of(server))

        saved = at_once([lambda: page.submit("Save", files={"logo": logo})] * 10)

        assert [answer.status for answer in saved] == [200] * 10
        assert peak_mib(worker_of(server)) - before < 200


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_a_large_picture_is_shrunk_whole_and_turned_upright(shop, kind):
    picture, exif = Image.new("RGB", (3001, 1499), "red"), Image.Exif()
    picture.paste("blue", (1500, 0, 3001, 1499))
    exif[0x0112] = 6  # Its left side is the top.

    with shop.scope():
        image_id = images.add(encoded(picture, kind, exif=exif), "logo")
        kept = Image.open(io.BytesIO(images.db.session.get(images.Image, (shop.id, image_id)).webp))

    assert (kept.size, dict(kept.getexif())) == ((360, 720), {})
    for x in range(0, 360, 7):
        assert (kept.getpixel((x, 100))[0] > 240, kept.getpixel((x, 600))[2] > 240) == (True, True)


def test_a_picture_of_one_endless_column_is_refused(shop):
    with shop.scope(), pytest.raises(Invalid, match="20,000 on a side"):
        images.add(encoded(Image.new("L", (1, 20_001))), "logo")


_FORKING = """
import os, signal
from contextlib import suppress
from services.common import pixels

def decode():
    with suppress(OSError):
        pixels.in_turn(lambda: pixels.reencoded(b"no picture", 100))

decode()
if os.fork() == 0:
    signal.alarm(10)
    decode()
    os._exit(0)
assert os.wait()[1] == 0
"""


def test_a_process_that_is_forked_after_the_demos_pictures_decodes_too():
    assert subprocess.run([sys.executable, "-c", _FORKING], check=False).returncode == 0
