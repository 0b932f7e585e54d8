"""`python -m cli.running.conda_forge SPEC PREFIX` installs one package, with a progress bar."""

import asyncio
import sys
import tempfile
from pathlib import Path

import rattler


async def install(spec: str, prefix: Path) -> None:
    with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
        records = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=Path(downloads), show_progress=True),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=Path(downloads), show_progress=True)


if __name__ == "__main__":
    try:
        asyncio.run(install(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:
        sys.exit(str(error))
