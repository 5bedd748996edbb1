"""Training, rolling back and promoting."""

from playwright.sync_api import expect

from aftertaste.store.runs import begin_run, fail_run, renew_lease
from aftertaste.store.state import set_scale
from aftertaste_trainer.nightly import train_now
from tests.dashboard.browsing import VIEWS
from tests.service.deployment import load, small_community


def test_two_operators_cannot_roll_back_one_too_far(tab, deployed):
    page, training = tab.page, tab.card("Training")
    tab.sign_in(deployed, "#/operations")
    expect(tab.button("Roll back")).to_have_count(0)
    tab.button("Train now").click()
    expect(training).to_contain_text("Run 2 is waiting. No scheduler is running")
    deployed.train()
    deployed.train()
    expect(training).to_contain_text("Version 3")
    expect(page.get_by_role("table", name="Runs").locator("tbody tr")).to_have_count(3)

    tab.button("Roll back").click()
    tab.visit("#/results")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert not any("rollback" in request for request in tab.requests)

    tab.visit("#/operations")
    tab.button("Roll back").click()
    expect(page.get_by_role("dialog")).to_contain_text("Version 2 serves again, in place of version 3")
    deployed.post("models", "rollback")  # the other operator
    expect(training).to_contain_text("Version 2")
    with tab.refused(409):
        tab.confirm("Roll back")
        expect(page.get_by_role("alert")).to_contain_text("Model 3 is not the live one")
    assert deployed.get("status")["model_version"] == 2

    tab.button("Roll back").click()
    tab.confirm("Roll back")
    expect(training).to_contain_text("Version 1")
    expect(tab.main).to_contain_text("Publishing is on hold")
    assert train_now(deployed.store, deployed.settings).status == "kept"
    expect(training).to_contain_text("Not published")
    tab.button("Promote version 4").click()
    tab.confirm("Promote")
    expect(training).to_contain_text("Version 4")
    expect(tab.main).not_to_contain_text("on hold")
    expect(tab.main).not_to_contain_text("Not published")


def test_a_first_run_that_is_cut_short_shows_progress_and_can_be_tried_again(tab, empty):
    tab.sign_in(empty, "#/nowhere")
    for address in VIEWS:
        tab.visit(address)
        headings = {"#/": "Load your ratings", "#/operations": "Operations", "#/results": "Results"}
        expect(tab.heading()).to_have_text(headings.get(address, "There is no model yet"))

    set_scale(empty.store, small_community().scale)
    load(empty.store, small_community())
    run = begin_run(empty.store, {}, lambda _: "first")
    renew_lease(empty.store, run.id, "Fitting", 0.4)
    expect(tab.page.get_by_role("progressbar", name="Run 1: Fitting")).to_have_js_property("value", 0.4)
    fail_run(empty.store, run.id, "The scheduler was stopped.")
    expect(tab.page.get_by_role("alert")).to_contain_text("The scheduler was stopped")
    tab.button("Train again").click()
    expect(tab.main).to_contain_text("Run 2 is waiting")
    empty.train()
    expect(tab.card("The live model")).to_contain_text("Version 1")
