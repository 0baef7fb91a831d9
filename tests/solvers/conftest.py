import pytest

from apprentice.solvers.band import Band


@pytest.fixture(scope="module", params=["band", "krylov"])
def each_linear_solver(request):
    """Small models are factorised, so the Krylov solver must be asked for."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "krylov":
            patch.setattr(Band, "of", lambda *_: None)
        yield
