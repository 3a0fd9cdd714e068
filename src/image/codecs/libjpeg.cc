#include "image/codecs/libjpeg.h"

#include <jerror.h>

#include "core/errors.h"

namespace headrace::image {

using internal::fail;

Libjpeg::Libjpeg() {
  info.err = jpeg_std_error(&errors_);
  info.client_data = this;
  errors_.error_exit = escape;
  errors_.emit_message = [](j_common_ptr common, int level) {
    // libjpeg only warns of data that runs out, and makes up the blocks that are missing.
    const int code = common->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_MUST_RESYNC)
      escape(common);
    if (level < 0) ++common->err->num_warnings;
  };
  progress_.progress_monitor = [](j_common_ptr common) {
    if (of(common).info.input_scan_number > kMaxScans) escape(common);
  };
  call([&] { jpeg_create_decompress(&info); });
  info.progress = &progress_;
}

void Libjpeg::escape(j_common_ptr common) { std::longjmp(of(common).exit_, 1); }

void Libjpeg::report() {
  if (info.input_scan_number > kMaxScans) fail_for_scans();
  if (errors_.msg_code == JWRN_JPEG_EOF) fail(Code::kDataLoss, "the JPEG file is truncated");
  if (errors_.msg_code == JWRN_HIT_MARKER || errors_.msg_code == JWRN_MUST_RESYNC)
    fail(Code::kDataLoss,
         "the JPEG file is truncated, or lacks a part: its data ends before its last block");
  if (errors_.msg_code == JERR_BAD_PRECISION) {
    fail(Code::kInvalidArgument, "this is a ", info.data_precision,
         "-bit JPEG, and only 8-bit ones can be decoded");
  }
  char message[JMSG_LENGTH_MAX];
  errors_.format_message(reinterpret_cast<j_common_ptr>(&info), message);
  fail(Code::kDataLoss, "cannot decode the JPEG: ", message);
}

void fail_for_scans() {
  fail(Code::kResourceExhausted, "the JPEG has more than ", kMaxScans, " progressive scans");
}

}  // namespace headrace::image
