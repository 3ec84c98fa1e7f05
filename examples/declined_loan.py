"""From the report on all loans to the page about one that the model declines."""

from pathlib import Path

import explainer_core as ex

loans = ex.read_table(Path(__file__).parent / "data" / "credit.csv")
loans.insert(0, "loan_id", [f"A{number}" for number in range(1, len(loans) + 1)])
earlier, applications = loans[:4000], loans[4000:].drop(columns="Status")
model = ex.fit("forest", earlier, "Status", positive="bad", exclude=["loan_id"], n_trees=40)

# The first new application that the model takes for a bad loan.
verdicts = model.predict_table(applications)
declined = applications[verdicts["predicted"] == "bad"].iloc[0]

# An applicant cannot change their age, their family or their record, nor lose years in a job.
limits = {
    "to": "good",
    "fixed": ["Age", "Marital", "Records"],
    "directions": {"Seniority": "up", "Amount": "down"},
}
page = ex.report(
    model,
    row={"loan_id": declined["loan_id"]},
    data=applications,
    options={"counterfactuals": limits},
)
print(page.title, *page.findings, sep="\n")

report = ex.report(model, title="Which loans go bad?")
report.heading("A declined loan").text("[Its own page](declined_loan.html) says what would help.")
report.add(ex.explain(model, "shap", rows=declined), title="Its reasons")
print(report.save("loans.html"), page.save("declined_loan.html"))
