// A plugin that keeps clang-tidy's checks out of system and generated headers. Findings there are
// dropped anyway, and looking for them takes most of the time.
#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Frontend/FrontendPluginRegistry.h>

#include <memory>
#include <string>
#include <vector>

namespace {

class ScopeNarrower : public clang::ASTConsumer {
 public:
  void HandleTranslationUnit(clang::ASTContext& context) override {
    const clang::SourceManager& sources = context.getSourceManager();
    std::vector<clang::Decl*> ours;
    for (clang::Decl* declaration : context.getTranslationUnitDecl()->decls()) {
      const clang::SourceLocation place = sources.getExpansionLoc(declaration->getLocation());
      if (place.isInvalid() || sources.isInSystemHeader(place)) continue;
      if (!sources.getFilename(place).ends_with(".pb.h")) ours.push_back(declaration);
    }
    context.setTraversalScope(ours);
  }
};

class SkipOutsideCode : public clang::PluginASTAction {
 public:
  ActionType getActionType() override { return AddBeforeMainAction; }

  bool ParseArgs(const clang::CompilerInstance& /*compiler*/,
                 const std::vector<std::string>& /*arguments*/) override {
    return true;
  }

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& /*compiler*/,
                                                        llvm::StringRef /*file*/) override {
    return std::make_unique<ScopeNarrower>();
  }
};

const clang::FrontendPluginRegistry::Add<SkipOutsideCode> kEntry("skip-outside-code", "");

}  // namespace
