import pytest

from aftertaste.model.kernels import jit


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/site.slice/api", {"site.slice/cpu.max": "250000 100000", "site.slice/api/cpu.max": "max 100000"}, 3),
        (
            "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            2,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        (None, {}, 64),
    ],
)
def test_a_container_uses_its_quota_and_not_its_hosts_cores(tmp_path, monkeypatch, membership, files, expected):
    for name, text in (files | ({"membership": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    quotas = jit._quotas(tmp_path / "membership", tmp_path)
    monkeypatch.setattr(jit, "_quotas", lambda *_: quotas)
    monkeypatch.setattr(jit.os, "process_cpu_count", lambda: 64)
    assert jit.cores() == expected
