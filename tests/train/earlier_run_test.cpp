#include <algorithm>

#include "train/state_file.h"
#include "train/tiny_project.h"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;

void copy_cfg(const TinyProject& project, const std::string& name, const std::string& from,
              const std::string& to) {
    std::string cfg = read_file(project.path() / "net.v2.cfg");
    fs::create_directories((project.path() / name).parent_path());
    write_file(project.path() / name, cfg.replace(cfg.find(from), from.size(), to));
}

Outcome train_cfg(const TinyProject& project, const std::string& cfg, const Arguments& flags = {}) {
    Arguments command = TinyProject::command(flags);
    std::ranges::replace(command, std::string("net.v2.cfg"), cfg);
    return run_darknet(command, project.path());
}

/// A state that has the cfg's checksum, but not its name, is valid too.
void forget_file_names(const TinyProject& project) {
    const Path path = project.path() / "out/net_last.state";
    SavedState state = parse_state(read_file(path));
    state.run.settings.erase(state.run.settings.find("cfg file\t"));
    write_file(path, format_state(state));
}

TEST_CASE("cfgs whose names differ only after a dot each keep and resume their own checkpoints") {
    for (const bool has_names : {true, false}) {
        const TinyProject project("max_batches=6");
        copy_cfg(project, "net.v3.cfg", "0.002", "0.001");
        const uint32_t expected = undisturbed(project);
        project.train_ok({"-stop_at", "3"});
        if (!has_names) forget_file_names(project);

        const Outcome second = train_cfg(project, "net.v3.cfg", {"-resume", "-stop_at", "4"});
        CHECK_CONTAINS(second.err, "another cfg, net.v2.cfg");
        CHECK_CONTAINS(second.out, "iterations 1 to 4");
        CHECK_CONTAINS(project.train_ok({"-resume"}).err, "exactly where");
        CHECK_CONTAINS(train_cfg(project, "net.v3.cfg", {"-resume"}).out, "iterations 5 to 6");
        CHECK(project.checksum("final") == expected);
        CHECK(crc32(read_file(project.path() / "out/net.v3_final.weights")) != expected);
    }
}

TEST_CASE("a cfg that is only edited, or only renamed, goes on with its checkpoints") {
    const TinyProject project;
    project.train_ok({"-stop_at", "2"});
    forget_file_names(project);
    project.set_cfg("max_batches=30");
    CHECK_CONTAINS(project.train_ok({"-resume", "-stop_at", "3"}).out, "iterations 3 to 3");
    fs::rename(project.path() / "net.v2.cfg", project.path() / "net.v3.cfg");
    CHECK_CONTAINS(train_cfg(project, "net.v3.cfg", {"-resume", "-stop_at", "4"}).err, "exactly where");
}

TEST_CASE(
    "a run replaces an earlier attempt, but keeps another run's result and the weights it started from") {
    const TinyProject project("max_batches=2");
    project.train_ok();
    const std::set<std::string> files = project.files();
    project.set_cfg("max_batches=2\nmomentum=0.5");
    project.train_ok();
    CHECK(project.files() == files);

    std::string before = project.weights("final");
    CHECK_CONTAINS(project.train_ok({"./out/net_final.weights", "-clear"}).err, "started from");
    CHECK((read_file(project.path() / "out/net_final.weights.8-images") == before));

    before = project.weights("final");
    copy_cfg(project, "other/net.v2.cfg", "0.002", "0.001");
    CHECK_CONTAINS(train_cfg(project, "other/net.v2.cfg", {"-stop_at", "1"}).err, "another cfg or data set");
    REQUIRE(train_cfg(project, "other/net.v2.cfg", {"-resume"}).status == 0);
    CHECK((project.weights("final") != before));
    CHECK((read_file(project.path() / "out/net_final.weights.8-images-2") == before));
}

TEST_CASE("checkpoints without a state file, such as Darknet's, are kept") {
    const TinyProject project("max_batches=2");
    project.train_ok();
    fs::remove(project.path() / "out/net_last.state");
    const std::string before = project.weights("final");
    project.set_cfg("max_batches=2\nlearning_rate=0.01");
    CHECK_CONTAINS(project.train_ok().err, "net_final.weights.8-images");
    CHECK((project.weights("final") != before));
    for (const char* kept : {"out/net_final.weights.8-images", "out/net_last.weights.8-images"})
        CHECK((read_file(project.path() / kept) == before));
}

TEST_CASE("a resume with nothing to do says why and what changed, and its advice works") {
    const TinyProject project("max_batches=2");
    project.train_ok();
    CHECK(project.train_ok({"-resume"}).err.find("change") == std::string::npos);
    project.set_cfg("max_batches=2\nlearning_rate=0.01\nburn_in=1");
    write_file(project.path() / "set/0.txt", "0 0.5 0.5 0.3 0.3");
    const std::string notes = project.train_ok({"-resume"}).err;
    CHECK_CONTAINS(
        notes, "net_last.weights has reached max_batches=2, so there is nothing to resume. Raise that limit");
    CHECK_CONTAINS(notes, "the cfg (burn_in and learning_rate) and the training images or their labels");
    project.set_cfg("max_batches=3");
    CHECK_CONTAINS(project.train_ok({"-resume"}).out, "iterations 3 to 3");
}

TEST_CASE("weights of another class count are fine-tuned from iteration 0, but detect nothing") {
    const TinyProject project("max_batches=2");
    copy_cfg(project, "three.cfg", "filters=6\nsize=3\npad=1\nactivation=linear\n[yolo]\nclasses=1",
             "filters=8\nsize=3\npad=1\nactivation=linear\n[yolo]\nclasses=3");
    REQUIRE(train_cfg(project, "three.cfg").status == 0);
    const Outcome unnamed = project.train_ok({"out/three_last.weights"});
    CHECK_CONTAINS(unnamed.err, "from 3 classes to 1");
    CHECK_CONTAINS(unnamed.err, "All classes start afresh");
    CHECK_CONTAINS(unnamed.out, "iterations 1 to 2");

    write_file(project.path() / "three.names", "circle\nSquare\nstar\n");
    CHECK_CONTAINS(project.train_ok({"out/three_final.weights"}).err, "three.names. Kept by name: Square.");
    CHECK_CONTAINS(project.train({"out/three_final.weights", "-weights_names", "set/obj.names"}).err,
                   "names is 1, but out/three_final.weights has 3 classes");

    const Outcome refused = run_darknet(
        {"detector", "map", "set/obj.data", "net.v2.cfg", "out/three_final.weights"}, project.path());
    CHECK(refused.status == 1);
    CHECK_CONTAINS(refused.err, "for 3 classes.");

    run_darknet_ok({"partial", "net.v2.cfg", "out/three_final.weights", "backbone.conv.4", "4"},
                   project.path());
    CHECK_CONTAINS(project.train_ok({"backbone.conv.4"}).err, "Loaded 4 of 6 layers");
    CHECK(run_darknet({"partial", "net.v2.cfg", "out/three_final.weights", "a.conv.5", "5"}, project.path())
              .status == 1);
}

}  // namespace
}  // namespace stoker::test
