"""What a page needs in order to draw figures under a strict content security policy."""

import base64
import hashlib
import json
import re
from importlib.resources import files


def source_hash(text: str) -> str:
    """How a content security policy names one inline script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


# Plotly adds an empty style element and fills it through the CSSOM, so the policy need only allow an empty one.
STYLE_SOURCE = source_hash("")


def asset(name: str) -> str:
    return (files("aftertaste.charts") / "static" / name).read_text("utf-8")


def script() -> str:
    """Plotly.js, whole, since its wheel has no smaller bundle, and `Charts.draw`."""
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    # On loading, Plotly injects the style sheet of its maps unless an element has that sheet's id. We draw no maps.
    taken = json.dumps(re.findall(r'getElementById\("([0-9a-f]{64})"\)', plotly))
    prelude = f'for (const id of {taken}) document.head.append(Object.assign(document.createElement("meta"), {{id}}));'
    return "\n".join([prelude, plotly, ";", asset("draw.js")])
