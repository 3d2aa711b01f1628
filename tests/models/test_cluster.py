"""A real two-node Ray cluster on loopback."""

import asyncio
import logging
import threading
from dataclasses import replace

from kit import SMALL

import comity
from comity.core.requests import Message, Request, Steering
from comity.models.cluster.actors import ActorPool, _Actor, _Worker
from comity.models.cluster.connection import keeping_private
from comity.models.local.checkpoints import folder_revision, locate, model_files, weights_folder

STUDY = {
    "models": {"smol": {"id": SMALL, "dtype": "float32"}},
    "steering": {"dose": 0.02},
    "vectors": {"kind": {"high": "You are kind.", "low": "You are cruel."}},
    "players": {"kind": {"model": "smol", "steer": {"kind": 1}}},
    "experiments": [
        {
            "game": "prisoners-dilemma",
            "a": ["smol", "kind"],
            "b": "random-0.5",
            "rounds": 3,
            "repeats": 2,
            "reasoning": 3,
        }
    ],
}


def test_two_nodes_give_the_same_trials_as_one_process_although_one_is_killed(tmp_path, caplog, monkeypatch):
    with keeping_private(tmp_path):
        from ray.cluster_utils import Cluster

        memory = {"num_cpus": 1, "object_store_memory": 10**8}
        nodes = Cluster(initialize_head=True, head_node_args={"include_dashboard": False, **memory})
        try:
            worker, route, used = nodes.add_node(**memory), ActorPool._route, []
            kill = threading.Thread(target=nodes.remove_node, args=(worker,), kwargs={"allow_graceful": False})

            def route_and_kill(pool, request):
                actor = route(pool, request)
                if not request.activations:
                    used.append(actor)
                    if len(used) == 10:
                        kill.start()
                return actor

            monkeypatch.setattr(ActorPool, "_route", route_and_kill)
            with caplog.at_level(logging.INFO, "comity"):
                spread = comity.run(STUDY, tmp_path / "spread", ray=nodes.address, report=False)
            kill.join()
        finally:
            nodes.shutdown()
    assert (len(set(used)), caplog.text.count("Training"), "worker was lost" in caplog.text) == (2, 1, True)
    alone = comity.run(STUDY, tmp_path / "alone", report=False)
    assert spread.table("trials").equals(alone.table("trials"))
    assert sorted(spread.table("calls")["call"]) == sorted(alone.table("calls")["call"])


def test_requests_that_share_a_prefix_go_to_one_actor_until_it_is_busy():
    pool = ActorPool(locate(SMALL), gpus=0)
    pool._actors = [_Actor(None), _Actor(None)]

    def send(vector, trial):
        actor = pool._route(Request((Message("system", "rules"),), steering=Steering(vector, {}), priority=trial))
        actor.load += 1
        return pool._actors.index(actor)

    assert [send(vector, trial) for trial, vector in enumerate("xxyxy")] == [0, 0, 1, 0, 1]
    assert {send("x", trial) for trial in range(5, 100)} == {0, 1}
    assert send("x", 0) == 0


def test_a_worker_with_no_shared_disk_is_sent_a_folders_weights(tmp_path):
    import torch

    source = weights_folder(locate(SMALL))
    checkpoint = replace(locate(SMALL), id=str(tmp_path / "not here"), revision=folder_revision(source))

    async def send():
        worker = _Worker(checkpoint, torch.get_num_threads())
        assert not await worker.has_folder()
        for path in model_files(source):
            data = path.read_bytes()
            await worker.receive(path.name, data[:100])
            await worker.receive(path.name, data[100:])
        assert await worker.has_folder()

    asyncio.run(send())
