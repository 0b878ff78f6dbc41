---
- name: Create the job templates and the workflow in AWX
  hosts: localhost
  gather_facts: false
  vars:
    __awx_organization: "{{ groundcrew_awx_organization | default('Default') }}"
    __awx_project: "{{ groundcrew_awx_project | default('groundcrew.openshift') }}"
    __awx_credentials: "{{ groundcrew_awx_credentials | default([]) }}"
    # All survey questions are optional and have no default, because an answer overrides the inventory.
    __awx_config_question:
      variable: preflight_install_config
      question_name: install-config.yaml, or the install directory
      question_description: On the installer host, or in the project
      type: text
      required: false
    __awx_site_questions:
      - "{{ __awx_config_question }}"
      - variable: preflight_version
        question_name: Release
        question_description: Such as 4.16.3
        type: text
        required: false
      - variable: preflight_phase
        question_name: Phase of the install
        type: multiplechoice
        choices: [before, bootstrap, installed]
        required: false
      - variable: preflight_only
        question_name: Run only these checks
        question_description: Check IDs or areas, separated by commas
        type: text
        required: false
      - variable: preflight_skip
        question_name: Skip these checks
        question_description: Check IDs or areas, separated by commas
        type: text
        required: false
    __awx_repair_questions:
      - variable: preflight_fix
        question_name: Also apply these optional repairs
        question_description: Check IDs or areas, separated by commas
        type: text
        required: false
      - variable: preflight_take_over
        question_name: Take over these from their current owners
        question_description: Names, addresses, MACs and file paths, separated by commas
        type: text
        required: false
    __awx_gate_questions:
      - variable: preflight_fail_on
        question_name: Fail the job on
        question_description: The default is incomplete, with which only READY succeeds
        type: multiplechoice
        choices: [incomplete, fail, warn, never]
        required: false
      - variable: preflight_require
        question_name: Fail the job unless these steps are proved
        question_description: Step names separated by commas, such as names,api,ignition; or all
        type: text
        required: false
    __awx_templates:
      - name: OpenShift check
        description: Checks the site, and changes nothing.
        playbook: preflight
        questions: "{{ __awx_site_questions }}"
        own_questions: "{{ __awx_gate_questions }}"
      - name: OpenShift diff
        description: Shows the edits that a repair would make, without making them.
        playbook: remediate
        job_type: check
        # A finding that cannot be repaired must not block approval of the other repairs.
        extra_vars: {preflight_fail_on: never, preflight_require: []}
        questions: "{{ __awx_site_questions + __awx_repair_questions }}"
      - name: OpenShift repair
        description: Checks the site, repairs it, and checks again.
        playbook: remediate
        questions: "{{ __awx_site_questions + __awx_repair_questions }}"
        own_questions: "{{ __awx_gate_questions }}"
      - name: OpenShift undo
        description: Reverts the repairs of one run.
        playbook: undo
        questions:
          - variable: undo_run
            question_name: The ID of the run to revert (by default, the last run)
            type: text
            required: false
      - name: OpenShift diagnose
        description: Finds the root cause of a failed install in its logs.
        playbook: diagnose
        questions:
          - "{{ __awx_config_question }}"
          - variable: preflight_logs
            question_name: Log files, bundles or directories (by default, those in the install directory)
            question_description: One path on each line
            type: textarea
            required: false
  tasks:
    - name: Require an inventory
      ansible.builtin.fail:
        msg: Set groundcrew_awx_inventory to the name of the inventory in AWX that contains your servers.
      when: groundcrew_awx_inventory is not defined

    - name: Create the project
      awx.awx.project:
        name: "{{ __awx_project }}"
        organization: "{{ __awx_organization }}"
        scm_type: git
        scm_url: "{{ groundcrew_awx_project_url }}"
      when: groundcrew_awx_project_url is defined

    - name: Create the job templates
      awx.awx.job_template:
        name: "{{ item.name }}"
        description: "{{ item.description }}"
        organization: "{{ __awx_organization }}"
        project: "{{ __awx_project }}"
        playbook: playbooks/{{ item.playbook }}.yml
        inventory: "{{ groundcrew_awx_inventory }}"
        credentials: >-
          {{ (__awx_credentials.split(',') | map('trim') | list if __awx_credentials is string else __awx_credentials)
          if __awx_credentials else omit }}
        execution_environment: "{{ groundcrew_awx_execution_environment | default(omit) }}"
        job_type: "{{ item.job_type | default('run') }}"
        diff_mode: true
        extra_vars: "{{ item.extra_vars | default(omit) }}"
        # A run is always undone on all hosts.
        ask_limit_on_launch: "{{ item.playbook != 'undo' }}"
        survey_enabled: true
        survey_spec:
          name: ""
          description: ""
          spec: "{{ item.questions + item.own_questions | default([]) }}"
      loop: "{{ __awx_templates }}"
      loop_control:
        label: "{{ item.name }}"

    - name: Create the workflow
      awx.awx.workflow_job_template:
        name: OpenShift check and repair
        description: Checks the site. If it finds anything, shows the edits, waits for approval, and repairs.
        organization: "{{ __awx_organization }}"
        ask_limit_on_launch: true
        survey_enabled: true
        survey_spec:
          name: ""
          description: ""
          spec: "{{ __awx_site_questions + __awx_repair_questions }}"

    - name: Create the workflow nodes, successors first
      awx.awx.workflow_job_template_node:
        workflow_job_template: OpenShift check and repair
        organization: "{{ __awx_organization }}"
        identifier: "{{ item.identifier }}"
        unified_job_template: "{{ item.template | default(omit) }}"
        lookup_organization: "{{ __awx_organization }}"
        approval_node: "{{ item.approval | default(omit) }}"
        extra_data: "{{ item.extra_data | default(omit) }}"
        success_nodes: "{{ item.success_nodes | default(omit) }}"
        failure_nodes: "{{ item.failure_nodes | default(omit) }}"
      loop:
        - {identifier: repair, template: OpenShift repair}
        - identifier: approval
          # The repair recomputes its edits, so an old diff may no longer be accurate.
          approval: {name: Make the edits of OpenShift diff, timeout: 3600}
          success_nodes: [repair]
        - {identifier: diff, template: OpenShift diff, success_nodes: [approval]}
        # Some warnings are repaired too.
        - {identifier: check, template: OpenShift check, extra_data: {preflight_fail_on: warn}, failure_nodes: [diff]}
      loop_control:
        label: "{{ item.identifier }}"
