"""Only real reasoning is taken off a reply, and a guess is reported."""

import pytest

from fanout import testing
from fanout.models.thoughts import take_off


@pytest.mark.parametrize(
    "text",
    [
        "The model opens its reasoning with <think> and answers afterwards.",
        "The reasoning ends at </think> and the answer follows.",
        "The closing tag is </think>",
        "The closing tag is </think>\nIt comes last.",
        "Strip `<think>` and `</think>` first.",
        "Use (</think>) to end it.",
        "A <thinking>x</thinking> B <think>y",
        "<think> is the tag that opens it.",
        "<think> and </think> wrap the reasoning.",
        "<think>...</think> blocks are removed by the server.",
        "- The log ends in a tag.\n  > all done</think>\n- It is short.",
        "It ends like this:\n```\n</think>\n```\nThen it answers.",
        "The format is:\n<think>\nthe reasoning\n</think>\nthe answer",
        '{"last_line": "done</think>Yes"}',
        "Mistral writes [THINK] and [/THINK] around it.",
        "推理以</think>，然后回答。",
        "I thought it over.\nHere is my response: no.",
        "Here is my thought process:\nIt is four.",
        " a < b, continued\n",
    ],
)
def test_an_answer_that_mentions_a_mark_is_whole(text):
    assert take_off(text) == (text, ())


@pytest.mark.parametrize(
    "text",
    [
        "\n<think>hm</think>\n\nYes",
        "<think>\nhm\n</think>Yes",
        "<think></think>Yes",
        "</think>\n\nYes",
        "<thought>hm</thought>Yes",
        "[THINK]hm[/THINK]Yes",
        "◁think▷hm◁/think▷Yes",
        "<seed:think>hm</seed:think>Yes",
        "<|channel>thought\nhm<channel|>Yes",
        "<|START_THINKING|>hm<|END_THINKING|><|START_RESPONSE|>Yes<|END_RESPONSE|>",
        "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>Yes",
        "Here is my thought process:\nhm\nHere is my response:\nYes",
    ],
)
def test_marked_reasoning_is_taken_off_for_certain(text):
    assert take_off(text) == ("Yes", ())


@pytest.mark.parametrize(
    ("thought", "answer"),
    [
        ("opened in the prompt\n</think>", "Yes"),
        ("opened in the prompt.</think>", "It ends with </think> always."),
        ("It asks about `<think>` and `</think>`.\n</think>", "Yes"),
        ("<think>It asks about </think> tags.\n</think>", "Yes"),
        ("<think>\nhm\n</think>", "The tag is `</think>`."),
        ("<think>still going", ""),
    ],
)
def test_what_is_taken_off_by_a_guess_is_kept_for_the_report(thought, answer):
    assert take_off(f"{thought}\n{answer}") == (answer, (thought,))


def test_a_second_thought_goes_too_and_a_joining_space_stays():
    assert take_off("<think>a</think>\n<think>b</think>\nYes").text == "Yes"
    assert take_off("<think>\nhm\n</think> and the rest").text == " and the rest"


async def test_a_reply_carries_the_guess_unless_its_reasoning_came_apart(provider, ask):
    provider.script = text = "First.\n</think>\nSecond."
    reply = await ask()
    assert (reply.message.text, reply.removed) == ("Second.", ("First.\n</think>",))

    message = {"content": text, "reasoning_content": "hm"}
    provider.script = testing.Fault(200, {"choices": [{"message": message}]})
    reply = await ask()
    assert (reply.message.text, reply.removed) == (text, ())
