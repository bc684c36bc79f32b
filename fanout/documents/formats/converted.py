"""Formats that only an office suite reads well. LibreOffice saves them in today's."""

from __future__ import annotations

from pathlib import Path

from fanout.documents import programs
from fanout.documents.context import ReadContext
from fanout.documents.extracts import Extracted, Unreadable
from fanout.documents.formats import package

_TARGETS = {"doc": "docx", "ppt": "pptx", "xlsb": "xlsx"}
# A document may run no macro, and bring in nothing from the disk or the network.
_SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Security/Scripting">
<prop oor:name="DisableMacrosExecution"><value>true</value></prop>
<prop oor:name="BlockUntrustedRefererLinks"><value>true</value></prop>
</item>
<item oor:path="/org.openoffice.Office.Writer/Content/Update">
<prop oor:name="Link"><value>2</value></prop>
</item>
<item oor:path="/org.openoffice.Office.Calc/Content/Update">
<prop oor:name="Link"><value>1</value></prop>
</item>
</oor:items>"""


def read(data: bytes, context: ReadContext, kind: str) -> Extracted:
    program, target = programs.libreoffice(), _TARGETS[kind]
    if program is None:
        raise Unreadable(
            f"a .{kind} file is read through LibreOffice, which is not installed; "
            f"install it, or save the file as {target.upper()}"
        )
    with context.folder() as folder:
        # With a profile of its own, it neither hands the work to an open window nor waits for one.
        source, profile = Path(folder, f"document.{kind}"), Path(folder, "profile")
        source.write_bytes(data)
        (profile / "user").mkdir(parents=True)
        (profile / "user/registrymodifications.xcu").write_text(_SETTINGS)
        command = [program, f"-env:UserInstallation={profile.as_uri()}", "--headless"]
        command += ["--convert-to", target, "--outdir", folder, str(source)]
        programs.run(command, environment={"TMPDIR": folder})
        saved = source.with_suffix(f".{target}")
        if not saved.exists():
            raise Unreadable(
                f"damaged, or LibreOffice lacks its part for .{kind} files; "
                f"save the file as {target.upper()}"
            )
        return package.read(saved.read_bytes(), context)
