#include "ops/detection.h"

#include <cmath>
#include <numeric>

#include "core/arithmetic.h"
#include "core/portable_math.h"

namespace ulna::ops {
namespace {

struct Box {
  float top;
  float left;
  float bottom;
  float right;

  float area() const { return (bottom - top) * (right - left); }
};

/// Intersection over union.
float overlap(const Box& a, const Box& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float shared = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0F) *
                       std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0F);
  return shared / (a.area() + b.area() - shared);
}

struct Detection {
  std::size_t box;
  std::int64_t label;
  float score;
};
using Detections = std::vector<Detection>;

void keep_best(Detections& detections, std::int64_t count) {
  std::erase_if(detections, [](const Detection& detection) { return std::isnan(detection.score); });
  std::ranges::stable_sort(detections, std::greater(), &Detection::score);
  detections.resize(std::min(std::ssize(detections), count));
}

class Detector {
 public:
  Detector(const DetectionPostProcess& op, Tensors in)
      : op_(op),
        offsets_(read<float>(in[0])),
        offsets_per_box_(in[0].shape()[2]),
        scores_(read<float>(in[1])),
        scores_per_box_(in[1].shape()[2]),
        anchors_(read<float>(in[2])) {}

  Box decode(std::size_t box) const {
    const float* anchor = &anchors_[4 * box];
    const auto offset = [&](int i) { return offsets_[box * offsets_per_box_ + i] / op_.scales[i]; };
    const auto centre = [&](int axis) {
      return static_cast<float>(offset(axis) * anchor[2 + axis] + anchor[axis]);
    };
    const auto half = [&](int axis) {
      return static_cast<float>(portable::exp(offset(2 + axis)) / 2 * anchor[2 + axis]);
    };
    return {centre(0) - half(0), centre(1) - half(1), centre(0) + half(0), centre(1) + half(1)};
  }

  Detections best_of_each_class() const {
    Detections all;
    for (std::int64_t label = 0; label < op_.classes; ++label) {
      Detections candidates;
      for (std::size_t box = 0; box < boxes(); ++box) candidates.push_back(scored(box, label));
      std::ranges::copy(suppress(std::move(candidates), op_.most_per_class), std::back_inserter(all));
    }
    keep_best(all, op_.most_detections);
    return all;
  }

  Detections best_boxes() const {
    Detections candidates;
    for (std::size_t box = 0; box < boxes(); ++box) {
      const std::span<const float> scores = class_scores(box);
      candidates.push_back(scored(box, std::ranges::max_element(scores) - scores.begin()));
    }
    return suppress(std::move(candidates), op_.most_detections);
  }

  Detections best_classes(std::size_t box) const {
    Detections detections;
    for (std::int64_t label = 0; label < op_.classes; ++label) detections.push_back(scored(box, label));
    keep_best(detections, op_.classes_per_detection);
    return detections;
  }

 private:
  std::size_t boxes() const { return anchors_.size() / 4; }
  std::span<const float> class_scores(std::size_t box) const {
    return std::span(scores_).first((box + 1) * scores_per_box_).last(op_.classes);
  }
  Detection scored(std::size_t box, std::int64_t label) const {
    return {box, label, class_scores(box)[label]};
  }

  Detections suppress(Detections candidates, std::int64_t most) const {
    std::erase_if(candidates, [&](const Detection& candidate) { return candidate.score < op_.least_score; });
    keep_best(candidates, std::ssize(candidates));
    Detections kept;
    std::vector<Box> kept_boxes;
    for (const Detection& candidate : candidates) {
      if (std::ssize(kept) == most) break;
      const Box box = decode(candidate.box);
      if (std::ranges::any_of(kept_boxes,
                              [&](const Box& other) { return overlap(other, box) > op_.most_overlap; })) {
        continue;
      }
      kept.push_back(candidate);
      kept_boxes.push_back(box);
    }
    return kept;
  }

  const DetectionPostProcess& op_;
  std::vector<float> offsets_;
  std::size_t offsets_per_box_;
  std::vector<float> scores_;
  std::size_t scores_per_box_;
  std::vector<float> anchors_;
};

void require_floats(Ref operand, const Shape& shape) {
  require(operand.dtype() == DType::f32 && may_equal(operand.shape(), shape), "{} should be f32{}",
          operand.type(), shape);
}

}  // namespace

Types DetectionPostProcess::infer(Inputs in) const {
  const Shape offsets = with_rank(in[0].shape(), 3);
  const Shape scores = with_rank(in[1].shape(), 3);
  require_floats(in[0], {1, any, any});
  require_floats(in[1], {1, offsets[1], any});
  require_floats(in[2], {offsets[1], 4});
  require(offsets[2] == any || offsets[2] >= 4, "{} has fewer than 4 offsets for a box", offsets);
  require(classes > 0 && (may_equal(scores[2], classes) || scores[2] - 1 == classes),
          "scores {} do not suit {} classes", scores, classes);
  require(most_detections >= 0 && classes_per_detection > 0 && (!per_class || most_per_class > 0),
          "{} detections, with {} classes each or {} for a class, are not valid limits", most_detections,
          classes_per_detection, most_per_class);
  require(most_overlap > 0 && most_overlap <= 1, "the overlap threshold {} is not in (0, 1]", most_overlap);
  require(scales.size() == 4 && std::ranges::count(scales, 0.0) == 0, "{} are not valid scales", scales);
  const std::int64_t places = checked_product(most_detections, classes_per_detection);
  return {
      {DType::f32, {1, places, 4}}, {DType::f32, {1, places}}, {DType::f32, {1, places}}, {DType::f32, {1}}};
}

void DetectionPostProcess::reference(Tensors in, Tensors out) const {
  const Detector detector(*this, in);
  const Detections winners = per_class ? detector.best_of_each_class() : detector.best_boxes();
  std::vector<float> corners(out[0].shape().elements());
  std::vector<float> labels(corners.size() / 4);
  std::vector<float> scores(labels.size());
  for (std::size_t rank = 0; rank < winners.size(); ++rank) {
    const Box box = detector.decode(winners[rank].box);
    std::size_t place = per_class ? rank : rank * classes_per_detection;
    for (const Detection& detection :
         per_class ? Detections{winners[rank]} : detector.best_classes(winners[rank].box)) {
      std::ranges::copy(std::array{box.top, box.left, box.bottom, box.right}, &corners[4 * place]);
      labels[place] = static_cast<float>(detection.label);
      scores[place++] = detection.score;
    }
  }
  write(out[0], corners);
  write(out[1], labels);
  write(out[2], scores);
  write(out[3], Ints{std::ssize(winners)});
}

Types SoftSuppression::infer(Inputs in) const {
  require_floats(in[0], {any, 4});
  require_floats(in[1], {with_rank(in[0].shape(), 2)[0]});
  for (const Ref setting : {in[2], in[3], in[4], in[5] ? in[5] : in[4]}) {
    require(may_equal(setting.shape().elements(), 1), "a setting must be one number, not {}", setting.type());
  }
  const std::optional<Ints> most = in[2].integers();
  require(!most || most->front() >= 0, "it cannot keep {} boxes", most.value_or(Ints{}));
  const Shape places{most ? most->front() : any};
  return {{DType::i32, places}, {DType::f32, places}, {DType::i32}};
}

void SoftSuppression::reference(Tensors in, Tensors out) const {
  const std::vector<float> corners = read<float>(in[0]);
  const auto box_at = [&](std::size_t index) {
    const auto [top, bottom] = std::minmax(corners[4 * index], corners[4 * index + 2]);
    const auto [left, right] = std::minmax(corners[4 * index + 1], corners[4 * index + 3]);
    return Box{top, left, bottom, right};
  };
  const float removing_overlap = read<float>(in[3])[0];
  const float least_score = read<float>(in[4])[0];
  const float sigma = in[5] ? read<float>(in[5])[0] : 0;
  require_argument(sigma >= 0, "sigma cannot be {}", sigma);

  Detections candidates;
  for (const float score : read<float>(in[1])) candidates.push_back({candidates.size(), 0, score});
  Ints indices(out[0].shape()[0]);
  std::vector<float> scores(indices.size());
  std::int64_t count = 0;
  for (; count < std::ssize(indices); ++count) {
    std::erase_if(candidates, [&](const Detection& candidate) { return !(candidate.score > least_score); });
    const auto best = std::ranges::max_element(candidates, {}, &Detection::score);
    if (best == candidates.end()) break;
    indices[count] = static_cast<std::int64_t>(best->box);
    scores[count] = std::exchange(best->score, least_score);
    for (Detection& candidate : candidates) {
      const float shared = overlap(box_at(best->box), box_at(candidate.box));
      if (shared >= removing_overlap || &candidate == &*best) {
        candidate.score = least_score;
      } else if (sigma > 0) {
        candidate.score *= static_cast<float>(portable::exp(-shared * shared / (2 * sigma)));
      }
    }
  }
  write(out[0], indices);
  write(out[1], scores);
  write(out[2], Ints{count});
}

}  // namespace ulna::ops
