import pytest

from worldeval.errors import WorldEvalError
from worldeval.stats import tables
from worldeval.stats.tables import Entry

CUP = Entry("cup", "act", "500")


def read(folder, content):
    (folder / "real.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return tables.read(folder / "real.csv")


@pytest.mark.parametrize(
    "content",
    [
        "task,policy,checkpoint,success_rate\ncup,act,000500,0.75\n",
        "\ufeffTask;Policy;Checkpoint;Success rate\r\nCup;ACT;500;0,75\r\n;;;\r\n",
        "Results of March\n\ntask\tpolicy\tcheckpoint\tsuccess_rate\ncup\tact\t500\t75 %",
        "task, policy, checkpoint, success_rate,,\rcup , act, 500, 30/40,,\r",
        "task,policy,checkpoint,successes,trials\ncup,act,500,1.0E+01,20\ncup,act,500,20,20\n",
        "task,policy,checkpoint,success\ncup,act,500,Yes\ncup,act,500,TRUE\ncup,act,500,1.0\ncup,act,500,0\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, content):
    assert {entry: result.rate for entry, result in read(tmp_path, content).items()} == {CUP: 0.75}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("task,policy,success_rate\ncup,act,75\n", "line 2.*75%"),
        ("task,policy,success_rate\ncup,act,0,75\n", "more cells"),
        ("task,policy,success_rate\ncup,act,nan\n", "line 2"),
        ("task,policy,success_rate\ncup,act,0.1\ncup,act,0.2\n", "line 3.*second rate"),
        ("task,policy,success_rate\ncup,act,0.1\n,pi0,0.2\n", "task is blank"),
        ("task,policy,successes,trials\ncup,act,5,4\n", "5 successes in 4"),
        ("task,policy,success\ncup,act,\n", "success is ''"),
        ("task,policy,success,success\ncup,act,1,0\n", "twice"),
        ("task,policy,score\ncup,act,1\n", "columns must be"),
        ("task,policy,success\n", "no rows"),
        ("", "no row names"),
        ("task,policy,success\ncup,act,1\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(WorldEvalError, match=cause):
        read(tmp_path, content)


def test_a_row_with_no_checkpoint_matches_only_an_only_checkpoint(tmp_path):
    results = read(tmp_path, "task,policy,success_rate\ncup,act,0.5\ncup,pi0,0.7\n")
    found, unmatched = tables.match(results, [CUP, Entry("cup", "pi0", "1"), Entry("cup", "pi0", "2")], tmp_path)
    assert (list(found), unmatched) == ([CUP], [Entry("cup", "pi0", "")])


def test_repeated_trials_of_a_scene_give_a_share_and_a_bare_rate_has_no_count(tmp_path):
    (path := tmp_path / "real.csv").write_text("task,policy,scene,success\np,a,x,1\np,a,x,0\np,a,x,1\np,a,y,0\n")
    (result,) = tables.read(path).values()
    assert (result.share("x"), result.outcome("x"), result.outcome("y"), result.counted) == (2 / 3, None, 0, 4)
    path.write_text("task,policy,success_rate\np,a,0.5\n")
    assert [each.counted for each in tables.read(path).values()] == [None]
