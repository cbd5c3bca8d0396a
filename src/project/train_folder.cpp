#include "stoker/project/train_folder.h"

#include <algorithm>
#include <array>
#include <memory>

#include "project/choice.h"
#include "project/custom_cfg.h"
#include "project/results.h"
#include "project/run_folder.h"
#include "project/writer.h"
#include "stoker/base/bytes.h"
#include "stoker/base/console.h"
#include "stoker/base/file_system.h"
#include "stoker/base/float_environment.h"
#include "stoker/base/path_finder.h"
#include "stoker/base/paths.h"
#include "stoker/base/stopwatch.h"
#include "stoker/base/text.h"
#include "stoker/import/import.h"
#include "stoker/train/time_compute.h"

namespace stoker {
namespace {

/// Whatever else takes time, training gets this share of it.
constexpr double kLeastTrainingShare = 0.5;

std::string hash_text(std::string_view text) {
    return fmt::format("{:016x}", hash_bytes(text));
}

/// A file that has changed under its name makes another run.
std::string identity_of(const std::string& name_or_file) {
    const FileInfo info = file_info(expand_home(name_or_file));
    return fmt::format("{} {} {}", name_or_file, info.bytes,
                       info.kind == FileKind::file ? info.modified.time_since_epoch().count() : 0);
}

/// All that the user has asked for, and all that training would see.
std::string hash_request(const ProjectData& data, const ProjectOptions& options,
                         const TrainOptions& training) {
    ByteWriter request;
    const Size size = options.size.value_or(Size{});
    request(data.name, identity_of(options.model), identity_of(options.pretrained), size.width, size.height,
            options.batch.value_or(0), options.iterations.value_or(0), options.tile.has_value(),
            options.tile.value_or(false), training.seconds.value_or(0), training.seed.has_value(),
            training.seed.value_or(0));
    for (const std::string& name : data.source.class_names) request(name);
    for (const auto* images : {&data.split.training, &data.split.validation}) {
        request(uint64_t{images->size()});
        for (const LabelledImage& image : *images)
            request(to_text(to_path(image.file).filename()), image.truths);
    }
    return hash_text(request.bytes);
}

/// Of an input that grows during the run, as a share of its full area.
double mean_area(const AugmentSettings& augment) {
    const double start = augment.size_start;
    return 1 - augment.size_grown * (1 - (start * start + start + 1) / 3);
}

int coarsest_stride(const Model& model) {
    int stride = 32;
    for (const int head : model.heads) {
        while (stride * model.shape_of(head).width < model.net.width) stride *= 2;
    }
    return stride;
}

/// Chooses and writes a new run's project, or finds the run to go on with.
class Preparation {
public:
    Preparation(const Machines& machines, ProjectOptions options, const TrainOptions& training)
        : machines_(machines),
          options_(std::move(options)),
          training_(training),
          source_(hash_text(comparable_name(real_path(options_.source) / ""))) {
        options_.modern = true;
        options_.stop = training.stop;
    }

    std::unique_ptr<RunFolder> run() {
        if (is_folder(options_.source) && read_run_record(options_.source)) {
            refuse_changes_to_project();
            return go_on(options_.source);
        }
        if (!options_.model.empty()) Template::find(options_.model);  // a slip shows before the set is read
        if (const std::optional<Path> earlier = training_.resume ? find_earlier("") : std::nullopt)
            return go_on(*earlier);

        const ProjectData data(options_);
        warned_of_ = data.source.warned_of;
        const std::string request = hash_request(data, options_, training_);
        if (const std::optional<Path> earlier = training_.clear ? std::nullopt : find_earlier(request))
            return go_on(*earlier);
        std::unique_ptr<RunFolder> folder =
            options_.folder.empty() ? RunFolder::claim_new(default_runs_folder(options_.source), data.name)
                                    : RunFolder::claim(options_.folder);
        if (read_run_record(folder->path())) {
            fail(
                "{} holds an earlier run{}. Give another -out for a new run, or -resume to go on with that "
                "one as it was made.",
                to_text(folder->path()), training_.clear ? "" : ", with other images, labels or flags");
        }
        options_.folder = folder->path();
        write_run_record(folder->path(), make(data, request));
        return folder;
    }

    bool is_new() const { return is_new_; }
    const Topics& warned_of() const { return warned_of_; }

private:
    void refuse_changes_to_project() const {
        const ProjectOptions& given = options_;
        // A project that was made in its data set's folder is given the flags that made it.
        const bool is_own_set = !given.folder.empty() && same_file(given.folder, given.source);
        const bool shapes_project = !given.folder.empty() || !given.name.empty() || !given.names.empty() ||
                                    !given.model.empty() || !given.pretrained.empty() || given.size ||
                                    given.batch || given.iterations || given.tile.has_value() ||
                                    given.valid_share;
        if (!training_.clear && (is_own_set || !shapes_project)) return;
        fail(
            "{} is a project, which can only go on as it was made. For a new run, with -clear or other "
            "flags, "
            "give the data set or the project's .data file.",
            to_text(given.source));
    }

    std::optional<Path> find_earlier(const std::string& request) const {
        if (options_.folder.empty()) return find_run(default_runs_folder(options_.source), source_, request);
        const std::optional<RunRecord> record = read_run_record(options_.folder);
        const bool fits = record && (request.empty() || record->request == request);
        return fits ? std::optional(options_.folder) : std::nullopt;
    }

    std::unique_ptr<RunFolder> go_on(const Path& folder) {
        is_new_ = false;
        return RunFolder::claim(folder);
    }

    std::vector<Template> candidates(const std::optional<Basis>& named) const {
        if (named) return {named->model};
        if (!options_.model.empty()) return {Template::find(options_.model)};
        std::vector<Template> models;
        for (const std::string& name : default_models(options_.pretrained.empty()))
            models.push_back(Template::find(name));
        return models;
    }

    RunChoice choose(const ProjectData& data, std::span<const Template> models, bool pretrained) const {
        Backend& backend = *machines_.backends[0];
        RunRequest request{.set = data.facts,
                           .models = models.size(),
                           .stride = coarsest_stride(shaped_model(models[0], data.classes())),
                           .pretrained = pretrained,
                           .on_gpu = !backend.info().is_host,
                           .size = options_.size,
                           .batch = options_.batch,
                           .iterations = options_.iterations,
                           .tile = options_.tile};
        if (training_.seconds)
            request.seconds =
                std::max(*training_.seconds - clock_.seconds(), kLeastTrainingShare * *training_.seconds);
        request.measure = [&](size_t which, Size size, int batch, double seconds) {
            const KeptFloatEnvironment kept;
            Model model = shaped_model(models[which], data.classes(), size);
            model.net.mini_batch = batch;
            model.net.subdivisions = 1;
            return machines_.replicas() * time_compute(backend, model, training_.type, seconds) /
                   mean_area(model.net.augment);
        };
        return choose_run(request);
    }

    void explain(const ProjectData& data, const Basis& basis, const RunChoice& choice) const {
        print_line("Project:   {}, with {} images for training and {} for validation, of {} class{}",
                   to_text(options_.folder), data.split.training.size(), data.split.validation.size(),
                   data.classes(), data.classes() == 1 ? "" : "es");
        print_line("Model:     {}, from {}", basis.model.name, basis.description);
        print_line("Input:     {} x {}{}.{}", choice.size.width, choice.size.height,
                   choice.tile_scale > 0
                       ? ""
                       : fmt::format(", where a quarter of the objects are under {:.0f} pixels",
                                     data.facts.small_pixels(choice.size)),
                   choice.reason.empty() ? "" : ' ' + choice.reason);
        print_line(
            "Length:    about {:.1f} epochs in {}, at batch {} and the {:.0f} images/s that were measured",
            choice.epochs, format_duration(1.0 * choice.iterations * choice.batch / choice.images_per_second),
            choice.batch, choice.images_per_second);
        if (training_.seconds && choice.result_seconds > (1 - kLeastTrainingShare) * *training_.seconds) {
            print_warning(
                "measuring the {} validation images takes about {}, so the command will run over its time.",
                data.facts.measured_images, format_duration(choice.result_seconds));
        }
    }

    RunRecord make(const ProjectData& data, const std::string& request) {
        std::optional<Basis> named;
        if (names_weights(options_)) named = load_named_basis(options_, data.split.training, data.classes());
        const std::vector<Template> models = candidates(named);
        const bool pretrained = named || (options_.pretrained.empty() && !models[0].backbone().empty());
        RunChoice choice = choose(data, models, pretrained);
        Basis basis = named ? std::move(*named) : load_any_basis(models, choice.model, options_);
        // Another model has another speed, and so the size and the length change too.
        if (basis.stands_in) choice = choose(data, std::span(&basis.model, 1), pretrained);
        explain(data, basis, choice);

        options_.size = choice.size;
        options_.batch = choice.batch;
        options_.iterations = choice.iterations;
        const Project project = write_project(data, std::move(basis), {true, choice.tile_scale}, options_);
        warned_of_ = project.warned_of;
        return {.source = source_,
                .request = request,
                .name = data.name,
                .cfg_file = project.cfg_file,
                .seconds = training_.seconds.value_or(0),
                .reserve_seconds = clock_.seconds() + choice.result_seconds,
                .check_epochs = data.split.validation.empty() ? 0 : choice.check_epochs};
    }

    const Machines& machines_;
    ProjectOptions options_;
    const TrainOptions& training_;
    std::string source_;
    Stopwatch clock_;
    bool is_new_ = true;
    Topics warned_of_;
};

/// Unlike the .data file, its folder means the project's own lists in any working directory. But -out may be
/// a folder that other projects share.
Path data_of(const TrainedProject& project) {
    const auto is_data = [](const Path& file) { return extension_of(file) == ".data"; };
    return std::ranges::count_if(list_folder(project.folder), is_data) == 1 ? project.folder : project.data;
}

void aim_at_project(TrainOptions& training, const TrainedProject& project, const RunRecord& record) {
    training.data = data_of(project);
    training.cfg = project.cfg;
    training.weights = path_exists(start_file_of(project.cfg)) ? start_file_of(project.cfg) : Path();
    training.backup = project.folder / "backup";
    training.output_folder = project.folder;
    training.clear = false;
    training.map = training.map || record.check_epochs > 0 || training.patience.has_value();
    if (record.check_epochs > 0 && training.map_epochs == TrainOptions().map_epochs)
        training.map_epochs = static_cast<float>(record.check_epochs);
    if (const double seconds = training.seconds.value_or(record.seconds); seconds > 0)
        training.seconds = std::max(seconds - record.reserve_seconds, kLeastTrainingShare * seconds);
}

}  // namespace

TrainedProject train_folder(const Machines& machines, const ProjectOptions& project, TrainOptions training) {
    Ranks& ranks = machines.ranks;
    std::unique_ptr<RunFolder> claimed;
    bool is_new = false;
    ranks.together([&] {
        if (!ranks.leads()) return;
        try {
            Preparation preparation(machines, project, training);
            claimed = preparation.run();
            is_new = preparation.is_new();
            training.warned_of = preparation.warned_of();
        } catch (const ImportStopped&) {
            claimed.reset();
        }
    });
    const std::string place =
        ranks.broadcast(ByteWriter()(claimed ? to_text(claimed->path()) : "", is_new).bytes);
    std::string folder;
    ByteReader{place}(folder, is_new);
    if (folder.empty()) return {.interrupted = true};

    TrainedProject result{.folder = to_path(folder)};
    RunRecord record;
    ranks.together([&] {
        record = read_run_record(result.folder).value_or(RunRecord());
        if (record.name.empty())
            fail("{} is not on this machine. Give an -out that all ranks share.", folder);
    });
    result.data = result.folder / to_path(record.name + ".data");
    result.names = result.folder / to_path(record.name + ".names");
    result.cfg = result.folder / to_path(record.cfg_file);
    const auto checkpoint = [&](const char* suffix) {
        return result.folder / "backup" /
               to_path(fmt::format("{}_{}.weights", to_text(result.cfg.stem()), suffix));
    };

    // Only -resume, with a longer time or a cfg that was edited, can add to a run that has ended.
    const bool is_over =
        !ranks.broadcast(!is_new && !training.resume && path_exists(checkpoint("final")) ? "over" : "")
             .empty();
    aim_at_project(training, result, record);
    const auto ended_at = file_info(checkpoint("final")).modified;
    result.weights = checkpoint("final");
    if (is_over) {
        print_note(
            "The run in {} has ended, and these are its results. -resume with a longer -time extends it, and "
            "-clear trains anew.",
            folder);
    } else {
        if (!is_new) print_note("Going on with the run in {}. -clear trains anew.", folder);
        training.resume = !is_new;
        const TrainResult trained = train(machines, training);
        result.interrupted = trained.interrupted;
        result.weights = trained.weights;
    }
    if (result.weights != checkpoint("final") || !ranks.leads()) return result;

    const bool is_unchanged = file_info(checkpoint("final")).modified == ended_at;
    if ((training.map || is_unchanged) && path_exists(checkpoint("best")))
        result.weights = checkpoint("best");
    write_results(*machines.backends[0], {result.weights, is_unchanged, project.threads}, training, result);
    return result;
}

std::optional<double> parse_duration(std::string_view text) {
    constexpr std::string_view kUnits = "smhd";
    constexpr std::array kSeconds{1.0, 60.0, 3600.0, 86400.0};
    constexpr double kLongest = 1e9;
    double seconds = 0;
    while (!text.empty()) {
        const size_t unit = text.find_first_of(kUnits);
        const double count = parse_number(text.substr(0, unit)).value_or(-1);
        if (unit == std::string_view::npos || count < 0) return std::nullopt;
        seconds += count * kSeconds[kUnits.find(text[unit])];
        text.remove_prefix(unit + 1);
    }
    return seconds > 0 && seconds < kLongest ? std::optional(seconds) : std::nullopt;
}

}  // namespace stoker
