"""Write the made-up table that the `customers` model was trained on. Usage: make_customers.py OUT.csv"""
import sys

import numpy as np
import pandas as pd

ROWS = 5000
random = np.random.default_rng(0)
age = (18 + 62 * random.beta(2, 3, ROWS)).round().astype(int)
job = np.select(
    [age + random.normal(0, 2, ROWS) < 25, age + random.normal(0, 3, ROWS) > 64],
    ["student", "retired"],
    random.choice(["employed", "self-employed", ""], ROWS, p=[0.75, 0.17, 0.08]))
plan = np.where(job == "student", "basic", random.choice(["basic", "plus", "family"], ROWS, p=[0.3, 0.45, 0.25]))
spend = (pd.Series(plan).map({"basic": 12, "plus": 30, "family": 55}) * random.lognormal(0, 0.2, ROWS)).round(2)
region = random.choice(["north", "south", "east", "west", "islands"], ROWS, p=[0.35, 0.3, 0.2, 0.14, 0.01])
churned = np.where(random.random(ROWS) < np.where(plan == "basic", 0.45, 0.1), "yes", "no")
columns = {"age": age, "job": job, "plan": plan, "spend": spend.mask(random.random(ROWS) < 0.03), "region": region}
pd.DataFrame(columns | {"churned": churned}).to_csv(sys.argv[1], index=False)
