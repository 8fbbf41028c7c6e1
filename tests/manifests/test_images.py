from tests.manifests import DEPLOY


def test_the_worker_image_finds_the_driver_where_gke_mounts_it():
    dockerfile = (DEPLOY / "worker.Dockerfile").read_text()
    assert "\nENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64\n" in dockerfile
