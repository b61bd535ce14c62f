"""Record the rarer scheduler settings. Usage: make_more_cases.py OUT.json SEED"""

import make_cases as m

NOISE_ESTIMATES = dict(predict_x0=False) | m.SIGMA_MIN | m.V
LAMBDA_MIN = m.COS | m.V | dict(lambda_min_clipped=-5.1)

m.CASES[:] = [
    m.Case("unipc-noise-estimates-25", m.UniPC, 25, NOISE_ESTIMATES),
    m.Case("unipc-noise-estimates-order3-bh1-25", m.UniPC, 25, NOISE_ESTIMATES | m.ORDER3 | m.BH1),
    m.Case("dpm-lambda-min-20", m.DPM, 20, LAMBDA_MIN),
    m.Case("dpm-lambda-min-leading-7", m.DPM, 7, LAMBDA_MIN | m.LEAD),
    m.Case("euler-karras-leading-7", m.Euler, 7, m.SD | m.KARRAS | m.OFFSET),
    m.Case("ddim-threshold-eta-one-7", m.DDIM, 7, m.THRESHOLD | m.V, m.ETA1),
]

if __name__ == "__main__":
    m.main()
