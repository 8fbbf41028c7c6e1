import numpy as np

from cj_plugin.study.curves import Curves, StepMetrics
from cj_plugin.study.designs import Condition
from cj_plugin.study.tables import format_curves_csv


def test_curves_csv_has_the_columns_of_release_0_1_0():
    step = StepMetrics(
        comparisons=2.5,
        reliability=0.1,
        estimated_reliability=0.2,
        equation_7=0.3,
        ssr=np.nan,
        held_out_accuracy=0.6,
        is_stop_recommended=0.5,
    )
    text = format_curves_csv({Condition("fixed-prior", True): Curves(np.array([[step]]))})
    assert text.splitlines() == [
        '"prior","start","pairing",'
        '"comparisons","reliability","claimed","equation_7","ssr","held_out","stop"',
        '"fixed-prior","warm","as logged",2.5,0.1,0.2,0.3,"",0.6,0.5',
    ]
