// gRPC has a reflection service of its own, but nothing can come between it and its callers.
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <vector>

#include "proto/reflection.pb.h"
#include "server/grpc/methods.h"
#include "server/grpc/services.h"

namespace sennit::server {
namespace {

using Question = grpc::reflection::v1::ServerReflectionRequest;
using Description = grpc::reflection::v1::ServerReflectionResponse;

void SetNotFound(Description& answer) {
  answer.mutable_error_response()->set_error_code(grpc::StatusCode::NOT_FOUND);
  answer.mutable_error_response()->set_error_message("this server describes no such thing");
}

// The file, and then all that it imports.
void DescribeFile(const google::protobuf::FileDescriptor* file, Description& answer) {
  if (file == nullptr) {
    SetNotFound(answer);
    return;
  }
  std::vector files = {file};
  for (size_t next = 0; next < files.size(); ++next) {
    google::protobuf::FileDescriptorProto proto;
    files[next]->CopyTo(&proto);
    files[next]->CopyJsonNameTo(&proto);
    answer.mutable_file_descriptor_response()->add_file_descriptor_proto(proto.SerializeAsString());
    for (int i = 0; i < files[next]->dependency_count(); ++i) {
      const auto* imported = files[next]->dependency(i);
      if (std::ranges::find(files, imported) == files.end()) files.push_back(imported);
    }
  }
}

Description Describe(const Question& question, const Methods& methods) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  Description answer;
  answer.set_valid_host(question.host());
  *answer.mutable_original_request() = question;
  if (question.has_file_by_filename()) {
    DescribeFile(pool.FindFileByName(question.file_by_filename()), answer);
  } else if (question.has_file_containing_symbol()) {
    DescribeFile(pool.FindFileContainingSymbol(question.file_containing_symbol()), answer);
  } else if (question.has_list_services()) {
    for (const std::string& service : methods.services()) {
      if (pool.FindServiceByName(service) == nullptr) continue;
      answer.mutable_list_services_response()->add_service()->set_name(service);
    }
  } else if (question.has_all_extension_numbers_of_type() &&
             pool.FindMessageTypeByName(question.all_extension_numbers_of_type()) != nullptr) {
    // No message of ours has extensions.
    answer.mutable_all_extension_numbers_response()->set_base_type_name(
        question.all_extension_numbers_of_type());
  } else {
    SetNotFound(answer);
  }
  return answer;
}

void AnswerNextQuestion(const std::shared_ptr<Call>& call, const Methods& methods) {
  const auto question = std::make_shared<Question>();
  call->Read(*question, Call::Patience::kUnlimited,
             [call, question, &methods](const absl::Status& status) {
               if (!status.ok()) {
                 call->Finish(absl::IsOutOfRange(status) ? absl::OkStatus() : status);
                 return;
               }
               call->Write(Describe(*question, methods), [call, &methods](bool ok) {
                 if (ok) AnswerNextQuestion(call, methods);
               });
             });
}

}  // namespace

void AddReflectionService(Methods& methods) {
  // Many clients still ask by the older name. The messages are the same.
  for (const std::string version : {"v1", "v1alpha"}) {
    methods.Add(
        "grpc.reflection." + version + ".ServerReflection/ServerReflectionInfo", Right::kInference,
        [&methods](const std::shared_ptr<Call>& call) { AnswerNextQuestion(call, methods); });
  }
}

}  // namespace sennit::server
