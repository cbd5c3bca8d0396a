stoker_part(math SOURCES aligned_loss.cpp slot_rule.cpp USES stoker_base)
