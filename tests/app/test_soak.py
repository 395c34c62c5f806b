from support.programs import followrig

from followrig.app.soak import fingerprint


def test_a_short_soak_passes():
    result = followrig("soak", "--seconds", 3, "--cycles", 15)
    assert result.returncode == 0, result.stdout + result.stderr
    assert [line.split()[0] for line in result.stdout.splitlines()] == ["ok"] * 3


def test_the_fingerprint_tells_runs_apart():
    assert fingerprint(0.1) == fingerprint(0.1) != fingerprint(0.2)
