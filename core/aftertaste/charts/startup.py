"""Plotly's wheel has only the bundle of all fifty kinds of trace, which takes longer to load than a page to draw."""

import re

KINDS = ("bar", "heatmap")  # scatter is part of its core

_REGISTERS_ALL = re.compile(r"\.register\(\[((?:[\w$]+\(\),){30,}[\w$]+\(\))\]\);")
_FORWARDING_MODULE = re.compile(r'var ([\w$]+)=[\w$]+\(\([\w$,]*\)=>\{"use strict";[\w$]+\.exports=[\w$]+\(\)\}\);')


def with_our_traces_only(bundle: str) -> str:
    """Cuts out the traces that come after KINDS. A bundle that is built another way is left as it is.

    The bundler writes each module after all that it needs, and Plotly ends each trace with a module that only
    forwards it. So nothing before such a module needs anything after it.
    """
    registration = _REGISTERS_ALL.search(bundle)
    wanted = [bundle.find(f'moduleType:"trace",name:"{kind}"') for kind in KINDS]
    if registration is None or -1 in wanted:
        return bundle
    traces = registration[1].replace("()", "").split(",")
    end_of = {module[1]: module.end() for module in _FORWARDING_MODULE.finditer(bundle)}
    ends = [end_of.get(trace, -1) for trace in traces]
    if -1 in ends or ends != sorted(ends) or ends[-1] < max(wanted):
        return bundle
    kept = 1 + sum(end < max(wanted) for end in ends)
    registered = ",".join(f"{trace}()" for trace in traces[:kept])
    return "".join(
        [bundle[: ends[kept - 1]], bundle[ends[-1] : registration.start(1)], registered, bundle[registration.end(1) :]]
    )
