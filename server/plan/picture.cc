// A plan as SVG: a card for each partition, top to bottom, with an arrow at each cut.
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "server/plan/wording.h"

namespace sennit::server {
namespace {

constexpr int kPictureWidth = 800;
constexpr int kPictureMargin = 24;
constexpr int kCardWidth = kPictureWidth - (2 * kPictureMargin);
constexpr int kCardPadding = 16;
constexpr int kLineHeight = 20;
constexpr int kArrowHeight = 48;
// As many as fit beside an arrow, in a monospace font.
constexpr size_t kLineCharacters = 86;

// `text` is printable UTF-8, of which XML forbids only the last two of these.
std::string EscapeXml(const std::string& text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"},
                                    {"<", "&lt;"},
                                    {">", "&gt;"},
                                    {"\xef\xbf\xbe", "\\ufffe"},
                                    {"\xef\xbf\xbf", "\\uffff"}});
}

std::string ShortenLine(const std::string& text) {
  size_t characters = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool continues = (static_cast<unsigned char>(text[i]) & 0xc0) == 0x80;
    if (!continues && ++characters > kLineCharacters) return text.substr(0, i) + "…";
  }
  return text;
}

class PlanPicture {
 public:
  // The whole of a line that is too long shows when the pointer is over it.
  void AddLine(int x, const std::string& text, bool bold = false) {
    y_ += kLineHeight;
    absl::StrAppendFormat(
        &body_, "<g><title>%s</title><text x='%d' y='%d' xml:space='preserve'%s>%s</text></g>\n",
        EscapeXml(text), x, y_ - 5, bold ? " font-weight='bold'" : "",
        EscapeXml(ShortenLine(text)));
  }

  void AddArrow(const std::string& label) {
    constexpr int kX = kPictureMargin + (2 * kCardPadding);
    const int bottom = y_ + kArrowHeight;
    absl::StrAppendFormat(
        &body_,
        "<path class='arrow' d='M%d %dV%dm-6 -9l6 9l6 -9' fill='none' stroke='#57606a' "
        "stroke-width='2'/>\n",
        kX, y_, bottom - 1);
    Skip((kArrowHeight - kLineHeight) / 2);
    AddLine(kX + kCardPadding, label);
    y_ = bottom;
  }

  // The bar along its foot is its share of the cost.
  void AddCard(const PlanWording::Partition& partition) {
    constexpr int kX = kPictureMargin + kCardPadding;
    constexpr int kBarWidth = kCardWidth - (2 * kCardPadding);
    const int lines = static_cast<int>(partition.facts.size()) + 1;
    const int height = (lines * kLineHeight) + (3 * kCardPadding);
    const int bottom = y_ + height;
    AddBox(kPictureMargin, kCardWidth, height, "class='card' fill='#f6f8fa' stroke='#8c959f'");
    Skip(kCardPadding - 4);
    AddLine(kX, partition.heading, true);
    for (const std::string& fact : partition.facts) AddLine(kX, fact);
    Skip(kCardPadding - 4);
    AddBox(kX, kBarWidth, 8, "class='track' fill='#d0d7de'");
    AddBox(kX, static_cast<int>(kBarWidth * partition.share), 8, "class='share' fill='#0969da'");
    y_ = bottom;
  }

  void Skip(int height) { y_ += height; }

  std::string Finish() const {
    return absl::StrFormat(
        "<svg xmlns='http://www.w3.org/2000/svg' width='%1$d' height='%2$d' "
        "viewBox='0 0 %1$d %2$d' font-family='monospace' font-size='13' fill='#1f2328'>\n"
        "<rect class='paper' width='%1$d' height='%2$d' fill='white'/>\n%3$s</svg>\n",
        kPictureWidth, y_ + kPictureMargin, body_);
  }

 private:
  void AddBox(int x, int width, int height, const char* paint) {
    absl::StrAppendFormat(&body_, "<rect x='%d' y='%d' width='%d' height='%d' rx='4' %s/>\n", x, y_,
                          width, height, paint);
  }

  std::string body_;
  int y_ = kPictureMargin;
};

}  // namespace

std::string DrawPlan(const PlanWording& plan) {
  PlanPicture picture;
  picture.AddLine(kPictureMargin, plan.title, true);
  picture.AddLine(kPictureMargin, plan.batching);
  picture.Skip(kCardPadding);
  for (const PlanWording::Partition& partition : plan.partitions) {
    if (!partition.cut.empty()) picture.AddArrow(partition.cut);
    picture.AddCard(partition);
  }
  return picture.Finish();
}

}  // namespace sennit::server
