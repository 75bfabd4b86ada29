include infra/tools.mk
