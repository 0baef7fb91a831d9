from matplotlib.figure import Figure

from tests.pictures import panels_with_data


def test_empty_axes_and_legends_are_not_taken_for_data(tmp_path):
    figure = Figure(layout="constrained")
    empty, labelled, drawn = figure.subplots(1, 3)
    empty.set(title="nothing", xlabel="x")
    labelled.plot([], [], "o-", label="no points")
    labelled.legend()
    drawn.plot([0, 1], [0, 1])
    figure.savefig(tmp_path / "picture.png", dpi=80)
    assert panels_with_data(tmp_path / "picture.png", figure) == 1
