# Upgrades stores in batches, and stops after a batch in which one fails. See docs/remote.md.
#   ansible-playbook -i stores.ini ansible/upgrade.yml -e release=release.tar.gz
#
# A store's trouble is kept in its `outcome`, and fails no task until the end. Ansible's own ways to stop
# would also stop the other stores of the batch, between their installation and their check.

- name: Upgrade the stores
  hosts: stores
  serial: "{{ batches | default([1, '10%', '25%']) }}"
  gather_facts: false
  become: true
  vars:
    ansible_pipelining: true
    archive: "{{ [lookup('env', 'PWD'), release] | path_join }}"
    root: "{{ scratch_root | default('') }}"
    current: "{{ root }}/opt/door-gateway/current"
    doctor: ["{{ current }}/bin/door-gateway", doctor, --config, "{{ root }}/etc/door-gateway/gateway.toml"]
    installer: "{{ ['bash', folder.path ~ '/systemd/install.sh'] + (['--root', root] if root else []) }}"
  tasks:
    - name: Stop if a store of an earlier batch failed
      ansible.builtin.meta: end_play
      when: >-
        ansible_play_hosts_all | map('extract', hostvars) | map(attribute='outcome', default='')
        | select('match', 'FAILED') | list | length > 0

    - name: Identify the release
      ansible.builtin.stat:
        path: "{{ archive }}"
        checksum_algorithm: sha256
      register: wanted
      failed_when: not wanted.stat.isreg | default(false)
      delegate_to: localhost
      become: false
      run_once: true
      vars:
        ansible_become: false

    - name: See which release the store has
      ansible.builtin.command:
        argv: [cat, "{{ current }}/release.sha256"]
      register: present
      changed_when: false
      failed_when: false
      ignore_unreachable: true

    - name: Note how the store was found
      ansible.builtin.set_fact:
        outcome: >-
          {{ 'not reached' if present is unreachable
             else 'up to date' if present.stdout | default('') == wanted.stat.checksum
             else 'FAILED: the connection was lost during the upgrade; run doctor there' }}

    - name: Upgrade the store
      ansible.builtin.include_tasks: upgrade_store.yml
      when: outcome is match('FAILED')

- name: Report
  hosts: stores
  gather_facts: false
  tasks:
    - name: Every store has the release
      ansible.builtin.assert:
        that: outcome | default('') in ['upgraded', 'up to date']
        success_msg: "{{ outcome | default('') }}"
        fail_msg: "{{ outcome | default('not tried') }}"
