#include <algorithm>
#include <thread>

#include "stoker/base/text.h"
#include "stoker/image/codec.h"
#include "train/state_file.h"
#include "train/tiny_project.h"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;

Arguments with(Arguments flags, const Arguments& more) {
    flags.insert(flags.end(), more.begin(), more.end());
    return flags;
}

}  // namespace

TEST_CASE("a run that is stopped and resumed ends with the very weights of one that was not") {
    struct Case {
        const char* net_keys;
        const char* stop_at;
        Arguments flags;
    };
    // The moving average runs from iteration 1010 and replaces the weights at 1020.
    const char* adam = "adam=1\nema_alpha=0.9\nmax_batches=2020\nbatch=2\nwidth=8\nheight=8";
    for (const Case& test :
         {Case{"mosaic=1\nburn_in=5", "7", {"-map"}}, Case{"", "7", {"-precision", "bf16"}},
          Case{adam, "1014", {}}, Case{"max_batches=40", "7", {"-replicas", "3", "-sync_every", "2"}}}) {
        const TinyProject project(test.net_keys);
        const uint32_t expected = undisturbed(project, test.flags);
        project.train_ok(with(test.flags, {"-stop_at", test.stop_at}));
        fs::copy(project.path() / "out/net_last.weights", project.path() / "plain.weights");
        CHECK_CONTAINS(project.train_ok(with(test.flags, {"out/net_last.weights"})).err, "exactly where");
        CHECK(project.checksum("final") == expected);
        project.train_ok(with(test.flags, {"plain.weights"}));
        CHECK(project.checksum("final") != expected);
    }
}

TEST_CASE("-resume starts a run, goes on with its seed, and knows when it is over") {
    const TinyProject project;
    const Arguments command = {"detector", "train", "set/obj.data", "net.v2.cfg", "-nogpu",
                               "-threads", "1",     "-resume"};
    const auto train = [&](const Arguments& more) {
        return run_darknet_ok(with(command, more), project.path());
    };
    const Outcome first = train({"-stop_at", "5"});
    CHECK_CONTAINS(first.err, "the run's start");
    CHECK_CONTAINS(train({"-clear"}).out, "iterations 6 to 20");
    const uint32_t resumed = project.checksum("final");
    CHECK_CONTAINS(train({}).err, "nothing to resume");
    project.remove_checkpoints();
    train({"-seed", fmt::format("{:.0f}", number_after(first.out, "seed "))});
    CHECK(project.checksum("final") == resumed);
}

TEST_CASE("a kill at each point of a save leaves weights with their state") {
    const TinyProject project;
    const uint32_t expected = undisturbed(project);
    std::vector<std::string> weights, states;
    for (const char* stop : {"4", "8"}) {
        project.train_ok({"-resume", "-stop_at", stop});
        weights.push_back(project.weights("last"));
        states.push_back(read_file(project.path() / "out/net_last.state"));
    }
    for (int point = 0; point < 3; ++point) {
        project.remove_checkpoints();
        const Path out = project.path() / "out";
        fs::create_directory(out);
        write_file(out / "net_last.weights", weights[point == 2 ? 1 : 0]);
        write_file(out / "net_last.state", states[0]);
        if (point < 2) write_file(out / "net_last.weights.new", weights[1]);
        write_file(out / (point > 0 ? "net_last.state.new" : "net_last.state.new.77-1.tmp"), states[1]);
        // From another folder nothing can be mended, so the reader must find the match by itself.
        CHECK_CONTAINS(project.train_ok({"out/net_last.weights", "-backup", "other"}).err, "exactly where");
        project.train_ok({"-resume"});
        CHECK(project.checksum("final") == expected);
        CHECK(project.files() == std::set<std::string>{"net_final.weights", "net_last.state",
                                                       "net_last.weights", "net_prev.weights"});
    }
}

// STOKER_KILLS=200 is the long form.
TEST_CASE("kills at random moments of a run that saves at every step change nothing") {
    const char* wanted = std::getenv("STOKER_KILLS");
    const int kills = wanted != nullptr ? static_cast<int>(parse_number(wanted).value_or(0)) : 6;
    const TinyProject project("max_batches=60", "", "savelast=1");
    const Arguments flags[] = {{"-resume"}, {"-resume", "-replicas", "2", "-sync_every", "1"}};
    const uint32_t expected[] = {undisturbed(project, flags[0]), undisturbed(project, flags[1])};
    Random random(7);
    int in_a_save = 0;
    for (int done = 0, attempt = 0; done < kills; ++attempt) {
        const int kind = attempt % 2;
        DarknetProcess process(TinyProject::command(flags[kind]), project.path());
        REQUIRE(process.wait_for_output(fmt::format("\n {}: ", 2 * random.between(3, 20))));
        std::this_thread::sleep_for(std::chrono::microseconds(random.between(0, 5000)));
        process.send(Event::kill);
        if (process.finish().status == Outcome::kKilled) {
            ++done;
            in_a_save += std::ranges::any_of(project.files(), [](const std::string& name) {
                return name.find(".new") != std::string::npos;
            });
            const std::string notes = project.train_ok(flags[kind]).err;
            CHECK_MESSAGE((notes.find("exactly where") != std::string::npos ||
                           notes.find("nothing to resume") != std::string::npos),
                          notes);
            CHECK(project.checksum("final") == expected[kind]);
        }
        project.remove_checkpoints();
    }
    MESSAGE(kills, " kills, ", in_a_save, " of them in the middle of a save");
}

TEST_CASE("a state file that is damaged, foreign or outdated is named, and the weights still resume") {
    const TinyProject project;
    project.train_ok({"-stop_at", "3"});
    const Path path = project.path() / "out/net_last.state";
    const std::string older = read_file(path);
    project.train_ok({"-resume", "-stop_at", "5"});
    const std::string good = read_file(path);
    const Arguments elsewhere = {"out/net_last.weights", "-backup", "other"};
    std::string flipped = good, newer = good;
    flipped[good.size() / 2] ^= 1;
    newer[12] = 9;
    for (const auto& [bytes, message] : {std::pair{older, "other weights"},
                                         {flipped, "damaged"},
                                         {good.substr(0, 999), "cut short"},
                                         {newer, "version 9"},
                                         {"", "not a state file"}}) {
        write_file(path, bytes);
        const Outcome run = project.train_ok(elsewhere);
        CHECK_CONTAINS(run.err, message);
        CHECK_CONTAINS(run.out, "iterations 6 to 20");
    }
    write_file(path, good);
    project.set_cfg("adam=1");
    CHECK_CONTAINS(project.train_ok(elsewhere).err, "another batch or optimizer");
    project.set_cfg("max_batches=21");
    CHECK_CONTAINS(project.train_ok(elsewhere).err, "after a change of the cfg");

    Random random(1);
    for (int i = 0; i < 200; ++i) {
        std::string damaged = good;
        damaged[random.below(i % 2 == 0 ? 200 : good.size())] ^= static_cast<char>(1 << random.below(8));
        CHECK(!error_of([&] { parse_state(damaged); }).empty());
    }
}

TEST_CASE("state files of versions 1 and 2 resume") {
    std::string folder;
    SUBCASE("1") {
        folder = "tests/train/version-1/";
    }
    SUBCASE("2") {
        folder = "tests/train/version-2/";
    }
    const TinyProject project;
    const std::string cfg = source_file(folder + "net.cfg");
    const auto train = [&](const Arguments& more) {
        return run_darknet_ok(with({"detector", "train", "set/obj.data", cfg, "-replicas", "2"}, more),
                              project.path());
    };
    const auto final_values = [&] {
        write_file(project.path() / "values", project.weights("final").substr(20));
        return read_floats(project.path() / "values");
    };
    train({"-seed", "1", "-precision", "fp32"});
    const std::vector<float> expected = final_values();
    const auto error = [&] {
        const std::vector<float> found = final_values();
        CHECK(std::ranges::all_of(found, is_finite));  // std::max would pass over a NaN
        float largest = 0;
        for (size_t i = 0; i < found.size(); ++i)
            largest = std::max(largest, std::abs(found[i] - expected[i]));
        return largest;
    };
    const std::string weights = source_file(folder + "net_last.weights");
    CHECK_CONTAINS(train({weights, "-precision", "fp32"}).err, "with the saved state");
    const float with_state = error();
    // Another CPU wrote the file, so the match is only to rounding: of pixels too, without OpenCV's resize.
    if (describe_image_libraries().find("stb_image") == std::string::npos) CHECK(with_state < 1e-4F);
    fs::copy(to_path(weights), project.path() / "plain.weights");
    train({"plain.weights", "-seed", "1", "-precision", "fp32"});
    MESSAGE("the weights are off by ", with_state, ", and by ", error(), " without the state");
    CHECK(with_state < error() / 5);
}

TEST_CASE("two runs cannot write the same checkpoints") {
    const TinyProject project("max_batches=100000000");
    DarknetProcess first(TinyProject::command({}), project.path());
    REQUIRE(first.wait_for_output(" 2: "));
    const Outcome second = project.train({"-stop_at", "1"});
    CHECK(second.status == 1);
    CHECK_CONTAINS(second.err, "another run is writing");
    first.send(Event::kill);
    first.finish();
    project.train_ok({"-stop_at", "1"});
}

TEST_CASE("a run that diverges returns to its last checkpoint with a lower rate, and ends well") {
    const TinyProject project("max_batches=120\npolicy=steps\nsteps=45,46\nscales=400,0.00001", "",
                              "savelast=20");
    const Outcome run = project.train_ok();
    CHECK_CONTAINS(run.err, "Returning to iteration 40, with 0.5 times");
    CHECK(project.seen("final") == 480);
}

TEST_CASE("a stop just after the weights have blown up loses nothing, and the lower rate outlasts a stop") {
    for (const Arguments& flags :
         {Arguments{}, Arguments{"-replicas", "2", "-sync_every", "1", "-lr_scale", "none"}}) {
        const TinyProject project("max_batches=120\npolicy=steps\nsteps=46,47\nscales=1e9,1e-9", "",
                                  "savelast=20");
        project.train_ok(with(flags, {"-stop_at", "46"}));
        CHECK(project.seen("prev") == 160);
        project.set_cfg("max_batches=120");
        const Outcome run = project.train_ok(with(flags, {"-resume", "-stop_at", "50"}));
        CHECK_CONTAINS(run.err, "Returning to iteration 46, with 0.5 times");
        CHECK_CONTAINS(run.err, "Returning to iteration 40, with 0.25 times");
        CHECK_CONTAINS(project.train_ok(with(flags, {"-resume"})).out, " 0.000500 rate");
        CHECK(project.files().size() == 4);
    }
}

TEST_CASE(
    "a resume reads the layers that dontload keeps out of a backbone, and keeps the times of the mAP "
    "checks") {
    const TinyProject project("max_batches=210");
    std::string cfg = read_file(project.path() / "net.v2.cfg");
    write_file(project.path() / "net.v2.cfg", cfg.insert(cfg.find("batch_normalize"), "dontload=1\n"));
    const uint32_t expected = undisturbed(project);
    project.train_ok({"-map", "-stop_at", "100"});
    const Outcome run = project.train_ok({"-map", "-resume"});
    CHECK_CONTAINS(run.out, "calculation at 200 ");
    CHECK(project.checksum("final") == expected);
}

}  // namespace stoker::test
