"""Make the README's picture from a real check. Run `python docs/make_picture.py`.

It needs Chromium on the PATH, and Pillow, which comes with the `plot` extra.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import shapecheck
from shapecheck.render.html import report_page

DOCS = Path(__file__).resolve().parent
PICTURE = DOCS / "images" / "report.png"
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars"
)
TRIMMED = "<style>.sc-columns, .sc-note { display: none !important; }</style></head>"
WIDTH, SCALE, MARGIN = 860, 2, 20


def browse(page: str, *flags: str) -> str:
    """Open the page in headless Chromium, and return what that prints."""
    if BROWSER is None:
        raise SystemExit("Chromium is not on the PATH")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "page.html")
        path.write_text(page, encoding="utf-8")
        options = [*FLAGS.split(), *as_root, f"--user-data-dir={folder}", *flags]
        command = [BROWSER, *options, path.as_uri()]
        return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()


def main() -> None:
    from PIL import Image, ImageOps

    with contextlib.chdir(DOCS.parent):
        report = shapecheck.check("examples/buggy_network.py")
    browse(
        report_page(report).replace("</head>", TRIMMED),
        f"--window-size={WIDTH},2000",
        f"--force-device-scale-factor={SCALE}",
        f"--screenshot={PICTURE}",
    )
    image = Image.open(PICTURE).convert("RGB")
    inked = image.crop(ImageOps.invert(image).getbbox())
    ImageOps.expand(inked, MARGIN * SCALE, "white").save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
