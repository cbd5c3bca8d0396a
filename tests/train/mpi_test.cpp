#include <algorithm>
#include <csignal>

#include "stoker/base/text.h"
#include "train/tiny_project.h"

namespace stoker::test {
namespace {

/// Two ranks on this machine, each with flags of its own. The second writes its process id to a file.
class Launch : public DarknetProcess {
public:
    Launch(const TinyProject& project, const Arguments& first, const Arguments& second)
        : DarknetProcess(arguments(first, second), project.path(), "", launcher()), folder_(project.path()) {}
    Launch(const TinyProject& project, const Arguments& both) : Launch(project, both, both) {}
    Launch(const Launch&) = delete;
    ~Launch() { send(Event::terminate); }  // so that it takes its ranks with it

    void signal_second_rank(int signal) const {
        const double id = parse_number(trim(read_file(folder_ / "pid"))).value_or(0);
        REQUIRE(id > 1);
        kill(static_cast<int>(id), signal);
    }

private:
    static Arguments launcher() {
        return {"env",
                "OMPI_ALLOW_RUN_AS_ROOT=1",
                "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                "OMPI_MCA_rmaps_base_oversubscribe=1",
                "OMPI_MCA_pml=ob1",
                "OMPI_MCA_btl=self,vader",
                STOKER_MPIEXEC,
                "-n",
                "1"};
    }

    static Arguments arguments(const Arguments& first, const Arguments& second) {
        Arguments all = TinyProject::command(first);
        all.insert(all.end(),
                   {":", "-n", "1", "sh", "-c", R"(echo $$ >pid; exec "$0" "$@")", darknet_executable()});
        std::ranges::copy(TinyProject::command(second), std::back_inserter(all));
        return all;
    }

    Path folder_;
};

}  // namespace

TEST_CASE(
    "two ranks give the weights of two replicas, across a resume, and only the first needs files or speaks") {
    const TinyProject project("max_batches=40", "random=1");
    const Outcome replicas = project.train_ok({"-replicas", "2", "-map"});
    const uint32_t expected = project.checksum("final");
    project.remove_checkpoints();

    REQUIRE(Launch(project, {"-stop_at", "16"}).finish().status == 0);
    const Outcome run =
        Launch(project, {"out/net_last.weights", "-map"}, {"absent.weights", "-map", "-backup", "unused"})
            .finish();
    REQUIRE_MESSAGE(run.status == 0, run.err);
    CHECK(project.checksum("final") == expected);
    CHECK(!std::filesystem::exists(project.path() / "unused"));
    CHECK(run.out.find("\n 40: ") == run.out.rfind("\n 40: "));
    CHECK_CONTAINS(run.out, "replica 1 of rank 1 on ");
    for (const char* label : {"\n 40: ", "detections_count = ", "(mAP@0.50) = "})
        CHECK(number_after(run.out, label) == number_after(replicas.out, label));
}

TEST_CASE("two ranks measure the weight average of two replicas, and keep to one clock") {
    const TinyProject project(kModernNet, kModernHead);
    const Outcome replicas = project.train_ok({"-replicas", "2", "-map"});
    const uint32_t expected = project.checksum("final");
    project.remove_checkpoints();
    const Outcome run = Launch(project, {"-map"}).finish();
    REQUIRE_MESSAGE(run.status == 0, run.err);
    CHECK(project.checksum("final") == expected);
    CHECK(number_after(run.out, "detections_count = ") == number_after(replicas.out, "detections_count = "));

    project.remove_checkpoints();
    project.set_cfg("max_batches=100000000");
    REQUIRE(Launch(project, {"-time", "1s"}).finish().status == 0);
    CHECK(project.seen("final") > 0);
}

TEST_CASE("ranks that disagree are named before training") {
    const TinyProject project;
    const Outcome run = Launch(project, {}, {"-sync_every", "3", "-map"}).finish();
    CHECK(run.status == 1);
    CHECK_CONTAINS(run.err, "error: rank 1 on ");
    CHECK_CONTAINS(run.err, "the validation images or their labels and -sync_every");
}

TEST_CASE("a rank that stalls or dies ends the run, and one that is asked to stop stops all") {
    const TinyProject project("max_batches=100000000", "", "savelast=8");
    for (const int signal : {SIGSTOP, SIGKILL, SIGUSR1}) {
        Launch launch(project, {"-resume", "-sync_timeout", signal == SIGSTOP ? "2" : "600"});
        REQUIRE(launch.wait_for_output("Speed:"));
        launch.signal_second_rank(signal);
        const Outcome run = launch.finish();
        CHECK(run.status != 0);
        CHECK_CONTAINS(run.err, signal == SIGUSR1 ? "Stopped after iteration" : "rank 1 ");
        if (signal != SIGSTOP) CHECK_CONTAINS(run.err, "exactly where");
    }
}

}  // namespace stoker::test
