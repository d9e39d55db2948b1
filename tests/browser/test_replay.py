import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from tests.browser.driver import IMPORTS, numbers


@pytest.mark.slow
def test_the_editor_opens_on_the_samples_of_a_training_batch(jupyter):
    graph = dl.Graph(T.Rotate((-40, 40))(dl.read(dl.demo_dataset(), ["image", "matrix"])))
    loader = graph.loader(3, seed=4, device="cpu", framework="numpy")
    loader.set_epoch(2)
    batch = next(iter(loader))

    start = f"dl.Lab(graph, indices={batch['index'].tolist()}, seed=4, epoch=2)"
    jupyter.write_notebook("replay.ipynb", IMPORTS + graph.to_code(), start)
    jupyter.visit().open("replay.ipynb")
    jupyter.run_all()
    jupyter.editor.select("rotate")
    assert jupyter.editor.indices() == batch["index"].tolist()
    shown = numbers(" ".join(jupyter.editor.column("argument angle")))
    np.testing.assert_allclose(shown, np.degrees(np.arcsin(batch["matrix"][:, 0, 1])), atol=0.01)
