"""Write pandas.json: seeded frames with missing values, and the results of pandas on them."""

import json
import random
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

KEYS: dict[str, list[Any]] = {"k": ["x", "y_z", "x_y", "z", None], "n": [1, 2, 3, None]}


def make_table(generator: random.Random, value: str, rows: int) -> Any:
    pools: dict[str, list[Any]] = {**KEYS, value: [1e-7, 2e-7, 2.5, -1.0, 7.25, None]}
    return pd.DataFrame({name: generator.choices(pool, k=rows) for name, pool in pools.items()})


def join_tables(left: Any, right: Any, how: str) -> Any:
    """pandas matches missing keys with each other, and sorts an outer join. We do neither."""
    complete = right.dropna(subset=list(KEYS))
    joined = left.merge(complete, on=list(KEYS), how="left" if how == "outer" else how)
    if how != "outer":
        return joined
    found = right.merge(left[list(KEYS)].dropna().drop_duplicates(), how="left", indicator=True)
    return pd.concat([joined, right[(found["_merge"] == "left_only").to_numpy()]])


def compute_ratio(table: Any) -> Any:
    unique = table.drop_duplicates(list(KEYS))
    baseline = unique.x.where(unique.n == 1).groupby(unique.k, dropna=False).transform("first")
    return unique.assign(ratio=unique.x / baseline)


def evaluate_expressions(table: Any) -> dict[str, Any]:
    """Each key is a frame expression, and its value the equivalent in pandas."""
    k, n, x = table.k, table.n, table.x
    results = {
        "x * 2 + n / 4 - 1": table.eval("x * 2 + n / 4 - 1"),
        "-n * 3 % 2 + x % -2": table.eval("-n * 3 % 2 + x % -2"),
        "-n ** 2": table.eval("-n ** 2"),
        "sqrt(x) + abs(x) + log2(n)": x.clip(lower=0).where(x >= 0) ** 0.5 + x.abs() + np.log2(n),
        "round(x) + round(x, 1)": x.round() + x.round(1),
        "x ?? n ?? 0": x.fillna(n).fillna(0),
        "x > 1 ? n : x": n.where(x > 1, x),
        "x / median(x) + count(n)": x / x.median() + n.count(),
        'upper(k) + "!"': k.str.upper() + "!",
        'extract(k, "_(.)")': k.str.extract("_(.)")[0],
        "len(k)": k.str.len(),
        'k contains "_" && !(x > 1)': k.str.contains("_", na=False) & ~(x > 1),
        'k not startsWith "x"': ~k.str.startswith("x", na=False),
        'k matches "^.$"': k.str.match("^.$", na=False),
        "x == nil || k != nil && n == nil": x.isna() | k.notna() & n.isna(),
    }
    same_syntax = ["x != 2.5", "n >= x", "not (n < 2)", "1 < n <= 2.5", "k > 'x_y'", "k != 'x' and n == n"]
    same_syntax += ["n in [1, 3] or x < 0", "k not in ['x', 'z']"]
    return results | {source: table.eval(source) for source in same_syntax}


def make_case(generator: random.Random) -> dict[str, Any]:
    left, right = make_table(generator, "x", 20), make_table(generator, "y", 8)
    statistics = ["count", "sum", "mean", "std", "min", "max", "median"]
    groups = left.groupby(list(KEYS), dropna=False, sort=False)["x"]
    named = left.dropna(subset=list(KEYS))
    by_key = left.groupby("k", dropna=False, sort=False)
    frames = {
        "left": left,
        "right": right,
        "where": left[(left.n >= 2.5) & (left.x < 3)],
        "sort": left.sort_values(["k", "n", "x"], ascending=[True, False, True], kind="stable"),
        "distinct": left.drop_duplicates(list(KEYS)),
        "group": groups.agg(statistics).assign(p90=groups.quantile(0.9)).reset_index(),
        "inner": join_tables(left, right, "inner"),
        "left join": join_tables(left, right, "left"),
        "outer": join_tables(left, right, "outer"),
        "concat": pd.concat([left, right]),
        "pivot": named.groupby(["n", "k"])["x"].median().unstack().reset_index(),
        "describe": left.describe().T.rename(columns={"25%": "p25", "50%": "median", "75%": "p75"}),
        "tail": left.tail(3),
        "group head": left.groupby("k", dropna=False).head(2),
        "melt": left.melt(id_vars=["k"]),
        "value counts": left.groupby("k", dropna=False, sort=False)
        .size()
        .sort_values(ascending=False, kind="stable")
        .reset_index(name="count"),
        "distinct counts": by_key.agg(x_distinct=("x", "nunique"), n=("n", "first")).reset_index(),
        "rank": left.assign(rank=left.x.rank(method="min", ascending=False)),
        "group rank": left.assign(rank=by_key.x.rank(method="min")),
        "ratio": compute_ratio(left),
        "group eval": left.assign(z=(left.x - by_key.x.transform("mean")) / by_key.n.transform("max")),
        "group query": left[left.x == by_key.x.transform("max")],
        "expressions": pd.DataFrame(evaluate_expressions(left)),
    }
    return {name: json.loads(f.to_json(orient="records", double_precision=15)) for name, f in frames.items()}


def main() -> None:
    generator = random.Random(1)
    Path("pandas.json").write_text(
        json.dumps([make_case(generator) for _ in range(4)], separators=(",", ":")) + "\n"
    )


if __name__ == "__main__":
    main()
