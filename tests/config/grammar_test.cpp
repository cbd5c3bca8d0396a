#include "config/findings.h"
#include "stoker/base/random.h"
#include "stoker/base/text.h"
#include "stoker/config/data_file.h"
#include "stoker/model/model.h"
#include "support/support.h"

namespace stoker::test {
namespace {

/// `rest` starts on line 5, inside [net].
std::string findings_of(const std::string& rest) {
    Diagnostics diagnostics;
    parse_model("[net]\nwidth=64\nheight=64\nchannels=3\n" + rest, "a.cfg", diagnostics);
    return list_findings(diagnostics);
}

}  // namespace

TEST_CASE("a value that Darknet would misread is never taken in silence") {
    CHECK(findings_of("learning_rate = 1e-3 # slow\n[conv]") == "");
    CHECK_CONTAINS(findings_of("learning_rate=0,001\n[conv]"),
                   "warning 5: learning_rate: '0,001' is read as 0.001, but Darknet would read 0.");
    CHECK_CONTAINS(findings_of("max_batches=10,000\n[conv]"), "error 5");
    CHECK_CONTAINS(findings_of("max_batches=10.000\n[conv]"), "warning 5");
    CHECK_CONTAINS(findings_of("policy=steps\nsteps=4800 5400\nscales=0,1;0,1\n[conv]"), "steps=4800,5400.");
    CHECK_CONTAINS(findings_of("policy=steps\nsteps=4800 5400\nscales=0,1;0,1\n[conv]"), "scales=0.1,0.1.");
    CHECK(findings_of("policy=steps\nsteps=400 000,450 000 ; late\nscales=.1, .1\n[conv]") == "");
    CHECK_CONTAINS(findings_of("momentum=high\n[conv]"), "error 5");
    CHECK_CONTAINS(findings_of("max_batches=1e4\n[conv]"), "warning 5: max_batches: '1e4' is read as 10000,");
    CHECK_CONTAINS(findings_of("batch=99999999999\n[conv]"), "error 5");
    CHECK_CONTAINS(findings_of("policy=steps\nsteps=1,2\nscales=.1\n[conv]"), "error 7");
    CHECK_CONTAINS(findings_of("[conv]\nactivation=leaky#x"), "warning 6");
    CHECK_CONTAINS(findings_of("[conv]\n[route]\nlayers=-1 # a, b"), "error 7");
}

TEST_CASE("mixup is a mode, as in Darknet") {
    const auto mixup_and_mosaic = [](const std::string& keys) {
        Diagnostics diagnostics;
        const Model model =
            parse_model("[net]\nwidth=64\nheight=64\nchannels=3\n" + keys + "\n[conv]", "a.cfg", diagnostics);
        return std::pair(model.net.augment.mixup, model.net.augment.mosaic);
    };
    CHECK(mixup_and_mosaic("mixup=1") == std::pair(true, false));
    CHECK(mixup_and_mosaic("mixup=2") == std::pair(false, false));
    CHECK(mixup_and_mosaic("mixup=3") == std::pair(false, true));
    CHECK(mixup_and_mosaic("mixup=3\ncutmix=1") == std::pair(false, false));
}

TEST_CASE("what we lack is refused by name") {
    CHECK_CONTAINS(findings_of("[convolution]"),
                   "error 5: [convolution] is not supported. Did you mean [convolutional]?");
    CHECK_CONTAINS(findings_of("[conv]\nactivation=lekay"), "error 6: activation=lekay");
    CHECK_CONTAINS(findings_of("[conv]\nxnor=1"), "error 6: xnor=1 is not supported");
    CHECK_CONTAINS(findings_of("adversarial_lr=0.05\n[conv]"), "error 5: adversarial_lr");
    CHECK(findings_of("[conv]\nxnor=0") == "");
}

TEST_CASE("layers that do not fit together are named once") {
    CHECK_CONTAINS(findings_of("[conv]\n[route]\nlayers=1"), "error 7: layers: 1 is not an earlier layer");
    CHECK_CONTAINS(findings_of("[conv]\nfilters=4\ngroups=2"), "groups=2 must divide");
    const std::string findings =
        findings_of("[conv]\n[maxpool]\nstride=2\n[route]\nlayers=0,1\n[conv]\n[shortcut]\nfrom=0");
    CHECK_CONTAINS(
        findings,
        "error 8: layer 2, [route], at an input size of 64x64: layer 0 is 64x64 but layer 1 is 32x32");
    CHECK(split(trim(findings), '\n').size() == 1);
}

TEST_CASE("a damaged cfg gives findings or a sound model, never a crash") {
    const std::string original = read_text(source_path("cfg/yolov4-tiny.cfg"));
    const char* const values[] = {"0", "-1", "-99",   "7", "1e30", "2147483647",
                                  "",  ",",  "1,2,3", "x", "0.5",  "65536"};
    int sound = 0;
    for (uint64_t seed = 0; seed < 1500; ++seed) {
        Random random(seed);
        std::string text = original;
        for (int edit = 0; edit < 2; ++edit) {
            const size_t equals = text.find('=', random.below(text.size()));
            if (equals != std::string::npos)
                text.replace(equals + 1, text.find('\n', equals) - equals - 1,
                             values[random.below(std::size(values))]);
        }
        if (random.below(4) == 0) text.erase(random.below(text.size()), random.below(40));
        Diagnostics diagnostics;
        const Model model = parse_model(text, "a.cfg", diagnostics);
        if (diagnostics.has_errors()) continue;
        ++sound;
        for (const Layer& layer : model.layers) REQUIRE(layer.shape.count() > 0);
    }
    CHECK(sound > 50);
}

TEST_CASE("paths in a .data file keep their spaces, or lose them if only that exists") {
    const TempFolder folder;
    const Path spaced = folder.write("My Drive/train.txt", "");
    const Path packed = folder.write("OurDrive/valid.txt", "");
    folder.write("obj.names", "cat\r\n\r\nwild dog \r\n");
    Diagnostics diagnostics;
    const DataFile data = read_data_file(
        folder.write("obj.data", "train = My Drive/train.txt \nvalid=Our Drive/valid.txt\nnames=obj.names"),
        diagnostics);
    CHECK(data.train.find(diagnostics) == spaced);
    CHECK(data.valid.find(diagnostics) == packed);
    CHECK(parse_class_names(read_text(data.names.find(diagnostics)), 2) ==
          std::vector<std::string>{"cat", "wild dog"});
    CHECK(diagnostics.findings().empty());
}

}  // namespace stoker::test
