"""Plotly sets up all of its fifty kinds of trace as it loads, which takes longer than drawing any page of ours."""

import json
import re

KINDS = ("bar", "heatmap")  # scatter is part of its core

_REGISTERS_ALL = re.compile(r"\.register\(\[((?:[\w$]+\(\),){30,}[\w$]+\(\))\]\);")


def with_our_traces_only(bundle: str) -> str:
    """Stops the set-up once it has reached KINDS, which come early. A bundle built another way is left as it is."""

    def until_reached(match: re.Match[str]) -> str:
        return (
            f".register(((wanted) => [{match[1].replace('()', '')}].flatMap((load) => {{"
            "if (!wanted.size) return []; const kind = load(); wanted.delete(kind.name); return [kind];"
            f"}}))(new Set({json.dumps(KINDS)})));"
        )

    return _REGISTERS_ALL.sub(until_reached, bundle, count=1)
