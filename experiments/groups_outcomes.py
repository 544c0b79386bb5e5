"""Set OULAD's default groups beside their students' final results, which grouping never sees.

python -m experiments.groups_outcomes DATA/indicators.csv OULAD/studentInfo.csv
"""

import argparse

import pandas as pd

import ackrec


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indicators", help="indicators.csv from `ackrec import oulad`")
    parser.add_argument("students", help="OULAD's studentInfo.csv")
    options = parser.parse_args()
    registrations = pd.read_csv(options.students, dtype={"id_student": str})
    result = ackrec.cluster(options.indicators)
    clusters = registrations["id_student"].map(result.students.set_index("user_id")["cluster"])
    failed = registrations["final_result"].isin(["Fail", "Withdrawn"]).groupby(clusters).mean()
    table = result.centres.set_index("cluster").assign(failed_or_withdrawn=failed)
    print(table.T.to_string())


if __name__ == "__main__":
    main()
